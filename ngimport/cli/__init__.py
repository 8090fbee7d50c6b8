"""The `ngimport` command. Its exit status is 0 for success or a match, 1 for a mismatch and 2 for an error."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ngcore.errors import Error
from ngcore.printing import printable
from ngimport.cli.commands import app

_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="ngimport")
    except Error as error:
        _fail(str(error))
    except MemoryError:
        _fail("there is not enough memory for this model and these inputs")
    except Exception as error:
        # Python's own status for this would be 1, which scripts would read as a mismatch.
        _fail(f"a fault in ngimport itself: {type(error).__name__}: {error}\n  The same call from Python shows where.")


def _fail(message: str) -> None:
    print("\n".join(map(printable, f"error: {message}".split("\n"))), file=sys.stderr)
    sys.exit(_ERROR)
