import numpy as np
import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.ir.graph import Graph
from ngcore.runtime.executable import plan_of
from ngcore.support.errors import Error


def compiled(function, backend):
    x = positional.placeholder([None], "float32")
    return ng.compile(Graph([x], [function(x)]), backend)


def test_a_check_on_values_raises_with_what_it_shows(backend):
    run = compiled(lambda x: ops.after(x * 2, ops.check(x > 0, "{} has a sum of {}", x, ops.sum(x))), backend)
    assert run([1, 2])[0].tolist() == [2, 4]
    assert run([])[0].tolist() == []
    with pytest.raises(Error, match=r"^\[1.0 -3.0\] has a sum of -2.0$"):
        run([1, -3])


def test_a_check_on_lengths_leaves_no_step(backend):
    run = compiled(lambda x: ops.after(x * 2, ops.check(ops.length(x, 0) < 3, "{} is long", ops.length(x, 0))), backend)
    plain = compiled(lambda x: x * 2, backend)
    x = [np.ones(2, "f")]
    assert repr(plan_of(run, x)) == repr(plan_of(plain, x))
    with pytest.raises(Error, match="4 is long"):
        run(np.ones(4))


def test_a_check_comes_before_the_fault_that_it_guards_against(backend):
    def guarded(x):
        index = ops.cast(x, np.int64)
        return ops.after(ops.take(x, index), ops.check(index < 2, ops.verbatim("no {such} cell")))

    with pytest.raises(Error, match=r"no \{such\} cell"):
        compiled(guarded, backend)([0, 7])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_check_finite(backend, bad):
    run = compiled(lambda x: ops.after(x, ops.check_finite(x, "not finite")), backend)
    assert run([3e38])[0] == np.float32(3e38)
    with pytest.raises(Error, match="not finite"):
        run([1, bad])
