"""The record that says all that the rest of the project knows about a format.

The registry imports every format's record, so a record imports its reader and translators only on use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

from frontends.common.borrowing import Lender
from frontends.common.source import Source
from frontends.common.specs import Kind
from frontends.common.translators import Registry
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

if TYPE_CHECKING:
    from frontends.common.input_rows import Target

# Platforms are spelled as `platform.system()` and `platform.machine()` give them.
LINUX, WINDOWS = "Linux x86_64", "Windows AMD64"
ARM_PLATFORMS = ("Linux aarch64", "Darwin arm64")


class Build(NamedTuple):
    """A framework's packages for one platform."""

    # Roughly how much disk the finished environment takes.
    gigabytes: float
    # From conda-forge, which has the old Pythons; then from PyPI.
    conda: tuple[str, ...]
    pip: tuple[str, ...] = ()
    # Folders of the environment that the dynamic linker must search, and links to make in it, to their targets.
    libraries: tuple[str, ...] = ()
    links: Mapping[str, str] = {}
    # Libraries that none of the packages has, each with what installs it.
    system_libraries: Mapping[str, str] = {}
    # In characters, from the environment's folder and while it is created. Only Windows has a limit that matters.
    longest_path: int = 0


class Recipe(NamedTuple):
    """What `ngimport env create` installs."""

    title: str
    # By platform.
    builds: Mapping[str, Build]
    # Python code that fails unless the framework computes.
    check: str
    # Environment variables, unless the caller has set them.
    defaults: Mapping[str, str] = {}


class Reference(NamedTuple):
    """The real framework, which a comparison runs in a process of its own."""

    title: str
    # A script for Python 2.7 and 3 that needs only NumPy and the framework.
    recorder: Path
    # By name, the preferred one first. There are none if `pip install TITLE` serves.
    environments: Mapping[str, Recipe] = {}
    # What else its recordings may call it.
    other_titles: tuple[str, ...] = ()


class TextFormat(NamedTuple):
    """Text in which the framework keeps inputs, as named streams. It can feed a model of any format."""

    title: str
    # From the start of a file.
    recognises: Callable[[str], bool]
    # From a file's path and text, the inputs to feed and the stream that the user chose, to feeds and notes on them.
    read: Callable[[Path, str, Mapping[str, Target], str | None], tuple[dict[str, Any], list[str]]]


class DataSetFormat(NamedTuple):
    """Folders in which the framework keeps inputs with their expected outputs, a file for each value."""

    title: str
    suffix: str
    # The folder itself if it is one set, or else the sets inside it.
    find: Callable[[Path], list[Path]]
    # One side of a set by the model's names, and the files that held it.
    read: Callable[[Path, Source, Literal["input", "output"]], tuple[dict[str, Any], list[Path]]]
    read_value: Callable[[Path, Kind], Any]


class RecordFormat(NamedTuple):
    """Files in which the framework keeps inputs, a record for each sample. They can feed a model of any format."""

    title: str
    # From a file's path and its first bytes.
    recognises: Callable[[Path, bytes], bool]
    # Each record, or why it cannot be read.
    read: Callable[[BinaryIO], Iterator[bytes | Error]]
    # A record's lists of values, by name.
    fields: Callable[[bytes], dict[str, Any]]


class FoundModel(NamedTuple):
    """What `load` takes to open it. A model that is damaged or lacks a file is one too: opening it says why."""

    path: Path
    # A second file, or a checkpoint's prefix.
    weights: Path | None = None
    # The name of its frontend, which the search fills in.
    format: str = ""


class Ignored(NamedTuple):
    """Something that a user might expect among the models."""

    path: Path
    reason: str


class Finder(NamedTuple):
    """A format's part in the search of a folder for models."""

    # A pattern for the names that promise a model. Such a file is taken for a damaged one if no format recognises it.
    usual_names: str = "(?!)"
    # From the format's files in one folder, by content or by name. Those that it is silent on are parts or by-products.
    models_among: Callable[[Sequence[Path]], Iterable[FoundModel | Ignored]] = lambda files: map(FoundModel, files)
    # From a folder to the names in it that make it a model itself; none if it is not one.
    members_of: Callable[[Path], Sequence[str]] = lambda folder: ()


class Frontend(NamedTuple):
    # That of its folder, and what `ngimport recorder` takes.
    name: str
    title: str
    # From a path and its bytes, which are none for a folder. No two frontends recognise the same file.
    recognises: Callable[[Path, memoryview], bool]
    # From the model's path, and the weights and the signature that the user chose. The source that it gives names the
    # tensors and the layers, and holds the driver that translates them and the packing of their feeds.
    read: Callable[[Path, Path | None, str | None], Source]
    translators: Callable[[], Registry]
    reference: Reference
    # The files that a model reads through a path that is no file, such as a folder or a prefix.
    parts: Callable[[Path], Iterable[Path]] = lambda path: ()
    # The others there that its framework needs, and that no output may replace either.
    companions: Callable[[Path], Iterable[Path]] = lambda path: ()
    # Without one, each file that it recognises is a model.
    finder: Callable[[], Finder] | None = None
    # Whether its files may be zip archives, which are otherwise refused as such.
    is_archive: bool = False
    text_format: TextFormat | None = None
    data_set_format: DataSetFormat | None = None
    record_format: RecordFormat | None = None
    # From a file of its own to a mean image, [height, width, channels] in the order BGR.
    read_mean_image: Callable[[Path], Array] | None = None
    # For a framework whose nodes other formats embed.
    lender: Callable[[], Lender] | None = None
