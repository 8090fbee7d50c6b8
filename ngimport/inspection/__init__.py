"""What a file holds and how to run it, also where ngimport cannot run all of it."""

from ngimport.inspection.inspecting import inspect
from ngimport.inspection.result import Inspection

__all__ = ["Inspection", "inspect"]
