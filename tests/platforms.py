"""What lets the same tests run on Windows."""

import os
import shlex
import sys

import pytest

WINDOWS = sys.platform == "win32"


def posix_only(reason):
    return pytest.mark.skipif(WINDOWS, reason=reason)


def windows_only(reason):
    return pytest.mark.skipif(not WINDOWS, reason=reason)


def words_of(line):
    """As the system's shell reads a command. On Windows a backslash is part of a path."""
    return shlex.split(line.replace("\\", "\\\\") if WINDOWS else line)


class _CannotMake(pytest.skip.Exception, Exception):
    """A skip that pytest can pass over, as it does when it fails to link to the latest `tmp_path`."""


def skip_tests_that_make_special_files():
    """Windows has no named pipes in folders, and links only with a privilege. Wine 8 pretends to make those."""

    def refuse(*_, **__):
        raise _CannotMake("needs symbolic links or named pipes")

    if WINDOWS:
        os.mkfifo = os.symlink = refuse
