"""Views against NumPy's own, and the arena's placing of buffers."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.kernel_calls import KernelCall
from ngcore.runtime.native.views import View


def elements(view):
    memory = np.arange(view.base.size // 4)
    return np.ndarray(view.shape, memory.dtype, memory, view.offset * 8, [8 * stride for stride in view.strides])


@settings(max_examples=500)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=4).map(tuple), st.data())
def test_a_view_reshapes_just_where_numpy_needs_no_copy(shape, data):
    view = View.fresh(shape).transposed(data.draw(st.permutations(range(len(shape)))))
    axis = data.draw(st.integers(0, len(shape) - 1))
    cells = range(view.shape[axis])[-data.draw(st.integers(0, 3)) :: data.draw(st.integers(1, 2))]
    view = view.sliced(axis, cells.start, len(cells), cells.step)
    view = view.broadcast((data.draw(st.integers(1, 2)), *view.shape))
    target, rest = [], view.size
    for _ in range(data.draw(st.integers(0, 4))):
        target.append(data.draw(st.sampled_from([n for n in range(1, rest + 1) if rest % n == 0])))
        rest //= target[-1]
    target, before = (*target, rest), elements(view)
    reshaped, expected = view.reshaped(target), before.reshape(target)
    assert (reshaped is not None) == np.shares_memory(before, expected)
    assert reshaped is None or np.array_equal(elements(reshaped), expected)
    assert view.is_contiguous() == before.flags.c_contiguous


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 6)), max_size=30))
def test_buffers_that_live_together_never_overlap(lives):
    views = [View.fresh((size,)) for size, _ in lives]
    last = [min(born + span, len(lives) - 1) for born, (_, span) in enumerate(lives)]
    calls = [
        KernelCall(
            None, None, [view for view, end in zip(views[:time], last, strict=False) if end == time], [born], None
        )
        for time, born in enumerate(views)
    ]
    offsets, size = place_buffers(calls, [])
    for time in range(len(calls)):
        live = [view.base for view, end in zip(views[: time + 1], last, strict=False) if end >= time]
        places = [at for buffer in live for at in range(offsets[buffer], offsets[buffer] + buffer.size)]
        assert len(set(places)) == len(places) and max(places) < size


def test_a_long_line_of_steps_needs_two_buffers():
    views = [View.fresh((64,)) for _ in range(50)]
    assert place_buffers([KernelCall(None, None, views[i - 1 : i], [views[i]], None) for i in range(50)], [])[1] == 512
