"""Joining convolutions and pools whose images in between are too large for a core's cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ngcore.ir.assumptions import estimate
from ngcore.kernels import MAX_STAGES
from ngcore.runtime.native.kernel_calls import Assembler, Exposure, KernelCall
from ngcore.runtime.native.schedule import Work
from ngcore.runtime.native.views import View

# An image of which each thread has no more than this stays in its cache anyway.
_CACHED_FLOATS = 48 * 1024
# Every strip reads the weights of every stage, so they must stay in the cache beside it.
_STAGE_WEIGHTS = 16 * 1024


def chained(work: Sequence[Work], threads: int) -> list[Work]:
    readers = Counter(view.base for item in work if isinstance(item, KernelCall) for view in item.reads)
    readers.update(item.view.base for item in work if isinstance(item, Exposure))

    def is_link(first: KernelCall, second: KernelCall) -> bool:
        if not all(call.stage and call.stage.weights <= _STAGE_WEIGHTS for call in (first, second)):
            return False
        (image,) = first.writes
        is_private = image.base is second.reads[0].base and readers[image.base] == 1
        is_private = is_private and image.fills_buffer() and image == second.reads[0]
        return is_private and estimate(image.size) > _CACHED_FLOATS * threads

    runs: list[list[KernelCall] | Work] = []
    for item in work:
        if isinstance(item, KernelCall) and runs and isinstance(run := runs[-1], list) and is_link(run[-1], item):
            run.append(item)
        else:
            runs.append([item] if isinstance(item, KernelCall) else item)
    return [item for run in runs for item in (map(_joined, _cut(run)) if isinstance(run, list) else [run])]


def _cut(run: list[KernelCall]) -> Iterator[list[KernelCall]]:
    """Into pieces that the kernel takes, each ending at the smallest image within its reach."""
    while len(run) > MAX_STAGES:
        length = min(range(MAX_STAGES, 0, -1), key=lambda count: estimate(run[count - 1].writes[0].size))
        yield run[:length]
        run = run[length:]
    yield run


def _joined(calls: list[KernelCall]) -> KernelCall:
    first, last = calls[0], calls[-1]
    if first is last:
        return first
    source, target = first.reads[0], last.writes[0]

    def emit(assembler: Assembler) -> None:
        x, y = (assembler.region(view, view.shape[-1]) for view in (source, target))
        assembler.program.windows(x, y, *(call.stage.build(assembler) for call in calls if call.stage))

    reads: list[View] = [source, *(call.residual for call in calls if call.residual)]
    detail = "; ".join(f"{call.task.operation}({call.task.detail})" for call in calls)
    task = last.task._replace(operation="chain", detail=detail, flops=sum(call.task.flops for call in calls))
    return KernelCall(task, first.origin, reads, [target], emit, last.residual)
