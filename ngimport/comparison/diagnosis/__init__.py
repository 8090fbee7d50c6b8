"""Naming the cause of a mismatch, where one simple cause accounts for all of it."""

from __future__ import annotations

from ngimport.comparison.diagnosis.evidence import Context, Diagnosis, Mismatch

__all__ = ["Context", "Diagnosis", "Mismatch", "diagnose"]


def diagnose(mismatch: Mismatch) -> Diagnosis | None:
    return None
