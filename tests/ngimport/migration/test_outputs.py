"""The output folder: names that differ, files that are not lost, and what a second run does."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import onnx
import pytest

import ngimport
from ngimport.environments.store import LAUNCHER
from ngimport.migration import bases
from ngimport.migration.ledger import LEDGER, open_ledger
from tests.frontends.tensorflow.builders import f32, meta_graph, write, write_checkpoint
from tests.frontends.tensorflow.test_files import SCALED
from tests.ngimport.migration.conftest import contents, factor_of, write_recording, write_scaler

SAMPLES = Path(__file__).parents[1] / "samples"


def redone(migration):
    return [model.name for model in migration.models if not model.unchanged]


def test_models_whose_names_collide_get_files_of_their_own(folder, out, migrate):
    names = ["a.onnx", "a.pb", "A.onnx", "b", "b.onnx/c.onnx", "summary.html/d.onnx", "mine.onnx", "link/e.onnx"]
    for factor, name in enumerate(names, 2):
        write_scaler(folder / name, factor)
    (folder / "best.onnx").symlink_to("a.onnx")
    (out / "elsewhere").mkdir(parents=True)
    (out / "link").symlink_to("elsewhere")
    (out / "mine.onnx").write_text("the user's")
    migration = migrate(frameworks=False)
    assert {x.name: factor_of(out / x.output) for x in migration.models} == {x: k for k, x in enumerate(names, 2)}
    assert len({model.output.lower() for model in migration.models}) == len(names)
    assert migration.ignored == {"best.onnx": "this is the same file as 'a.onnx'"}
    assert (out / "mine.onnx").read_text() == "the user's" and not os.listdir(out / "elsewhere")


@pytest.mark.parametrize("output", ["out", ".", "sub", ".."])
def test_the_output_folder_may_be_anywhere(folder, migrate, output):
    write_scaler(folder / "a.onnx")
    write_scaler(folder / "sub/a.onnx", 3)
    before = contents(folder)
    first, second = (migrate(folder, folder / output) for _ in range(2))
    assert redone(first) == [model.name for model in second.models] == ["a.onnx", "sub/a.onnx"]
    assert second.passed and not redone(second) and not second.ignored
    assert before.items() <= contents(folder).items()


def test_another_migrations_output_is_not_searched(folder, migrate):
    write_scaler(folder / "a.onnx")
    migrate(folder, folder / "first")
    assert migrate().ignored == {"first": "this is the output of another migration"}


def test_a_second_run_does_only_what_has_changed(folder, out, migrate, tmp_path):
    for name in ("same", "edited", "recorded", "newly"):
        write_scaler(folder / name / "m.onnx")
    write_recording(folder / "recorded/recording.npz")
    external = onnx.load(write_scaler(folder / "external/m.onnx"))
    external.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(f32(2), "k"))
    onnx.save(external, folder / "external/m.onnx", save_as_external_data=True, location="k.pb", size_threshold=0)
    write(folder / "net.meta", meta_graph(SCALED))
    write_checkpoint(folder / "net", {"w": f32([2, 3])})
    first = migrate(frameworks=False)
    assert first.passed and not first.ignored
    # Times say nothing either way.
    folder = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    assert redone(migrate(folder, frameworks=False)) == []
    status = (folder / "edited/m.onnx").stat()
    os.utime(write_scaler(folder / "edited/m.onnx", 3), ns=(status.st_atime_ns, status.st_mtime_ns))
    write_recording(folder / "recorded/recording.npz", 3)
    write_recording(folder / "newly/recording.npz")
    (folder / "external/k.pb").write_bytes(f32(5).tobytes())
    write_checkpoint(folder / "net", {"w": f32([4, 3])})
    third = migrate(folder, frameworks=False)
    assert redone(third) == ["net.meta", *(f"{x}/m.onnx" for x in ("edited", "external", "newly", "recorded"))]
    assert [factor_of(out / name / "m.onnx") for name in ("edited", "external")] == [3, 5]
    assert [model.name for model in third.failures] == redone(migrate(folder, frameworks=False)) == ["recorded/m.onnx"]


def test_other_settings_and_a_new_framework_undo_a_pass(folder, migrate, tmp_path):
    write(folder / "graph.pbtxt", SCALED)
    write_checkpoint(folder / "net", {"w": f32([2, 3])})
    assert migrate().models[0].reference == "imported model" and not redone(migrate())
    (tmp_path / "environments/tensorflow").mkdir(parents=True)
    (tmp_path / "environments/tensorflow" / LAUNCHER).write_text("")
    (model,) = migrate().models
    assert not model.unchanged and "could not be compared with TensorFlow" in model.caveats[0]
    assert redone(migrate(force=True)) and redone(migrate(opset=18)) and redone(migrate(opset=18, rtol=1e-6))


def test_no_earlier_file_is_lost_or_passed_off_as_current(folder, out, migrate):
    for name in ("edited", "deleted", "broken", "gone"):
        write_scaler(folder / f"{name}.onnx")
    migrate()
    write_scaler(out / "edited.onnx", 7)
    (out / "summary.html").write_text("my remarks")
    (out / "deleted.onnx").unlink()
    (folder / "broken.onnx").write_text("garbage")
    (folder / "gone.onnx").unlink()
    migration = migrate()
    assert [(x.name, x.output, x.unchanged) for x in migration.models] == [
        ("broken.onnx", None, False),
        ("deleted.onnx", "deleted.onnx", False),
        ("edited.onnx", "edited.onnx", False),
    ]
    factors = {file.name: factor_of(file) for file in out.glob("*.onnx*")}
    assert factors == {"broken.onnx.old": 2, "deleted.onnx": 2, "edited.onnx": 2, "edited.onnx.old": 7, "gone.onnx": 2}
    assert migration.left_over == ["gone.onnx"] and not (out / "broken.report.html").exists()
    assert (out / "summary.html.old").read_text() == "my remarks"


def test_another_folders_model_of_the_same_name_is_kept(folder, out, migrate, tmp_path):
    migrate(write_scaler(tmp_path / "other/m.onnx", 3).parent)
    migrate(write_scaler(folder / "m.onnx").parent)
    assert [factor_of(out / name) for name in ("m.onnx", "m.onnx.old")] == [2, 3]


@pytest.mark.parametrize("name", ["summary.html", "summary.json", "junit.xml", LEDGER, "database"])
def test_a_file_of_the_users_under_one_of_its_own_names_stops_it(folder, out, migrate, name):
    write_scaler(folder / "m.onnx")
    out.mkdir()
    if name == "database":
        with closing(sqlite3.connect(out / LEDGER)) as database:
            database.execute("CREATE TABLE mine (x)")
    else:
        (out / name).write_text("the user's")
    before = contents(out)
    with pytest.raises(ngimport.Error, match="another output folder"):
        migrate()
    assert contents(out) == before


def test_refusals_create_nothing(folder, out, migrate):
    for given, message in {folder: "no model", folder / "x": "no such folder", __file__: "not a folder"}.items():
        with pytest.raises(ngimport.Error, match=message):
            migrate(given)
    with pytest.raises(ngimport.Error, match="UTF-8"):
        migrate(write_scaler(folder / "m.onnx").parent, out / "\udcff")
    assert not out.exists()


def test_two_runs_do_not_share_a_folder(folder, out, migrate):
    write_scaler(folder / "m.onnx")
    out.mkdir()
    with open_ledger(out / LEDGER), pytest.raises(ngimport.Error, match="another migration is writing"):
        migrate()


def test_format_1_is_still_read_and_a_later_one_is_refused(migrate, tmp_path, monkeypatch):
    shutil.unpack_archive(SAMPLES / "migration_format_1.zip", tmp_path)
    monkeypatch.setattr(bases, "own_version", lambda: "ngimport 0.1.0")
    (model,) = migrate().models
    assert (model.unchanged, model.passed, model.reference, model.output) == (True, True, "recording", "m.onnx")
    with closing(sqlite3.connect(tmp_path / "out" / LEDGER)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ngimport.Error, match="has format 2"):
        migrate()
