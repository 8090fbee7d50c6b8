"""Files of records, in a format that some frontend reads."""

from __future__ import annotations

from pathlib import Path

from frontends.common.frontend import RecordFormat
from frontends.registry import FRONTENDS


def record_formats() -> list[RecordFormat]:
    return [frontend.record_format for frontend in FRONTENDS.values() if frontend.record_format]


def record_format_of(path: Path, head: bytes) -> RecordFormat | None:
    return next((format for format in record_formats() if format.recognises(path, head)), None)
