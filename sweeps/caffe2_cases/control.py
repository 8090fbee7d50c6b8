"""Random programs of branches, loops and scopes over a few shared blobs."""

import numpy as np

BLOBS = ["a", "b", "c"]


def _assignment(case, level):
    kind, count = case.choice(("Tanh", 1), ("Negative", 1), ("Copy", 1), ("Add", 2), ("Sub", 2))
    case.step(kind, [case.choice(*BLOBS) for _ in range(count)], ["scratch"])
    case.step("Sin", ["scratch"], [case.choice(*BLOBS)])


def _positive(case):
    (total,) = case.step("SumElements", [case.choice(*BLOBS)])
    return case.step("GT", [total, *case.step("ConstantFill", [], shape=case.choice([], [1]), value=0.1)])[0]


def _branch(case, level):
    condition, nets = _positive(case), {}
    for name in ("then_net", "else_net")[: case.integer(1, 2)]:
        with case.subnet() as nets[name]:
            _program(case, level + 1)
    case.step("If", [condition], [], **nets)


def _loop(case, level):
    counter, go = f"i{level}", f"go{level}"
    one, limit = (case.step("ConstantFill", [], shape=[1], value=value)[0] for value in (1, case.integer(0, 3)))
    case.step("Reshape", case.step("Cast", [_positive(case)], to=10), [counter, "old_shape"], shape=[1])
    case.step("LT", [counter, limit], [go])
    nets = {}
    if case.chance():
        with case.subnet() as nets["cond_net"]:
            _assignment(case, level)
            case.step("LT", [counter, limit], [go])
    with case.subnet() as body:
        _program(case, level + 1)
        case.step("Add", [counter, one], [counter])
        if not nets:
            case.step("LT", [counter, limit], [go])
    case.step("While", [go], [], loop_net=body, **nets)


def _scope(case, level):
    """The inner names are the outer ones in another order."""
    (scope,) = case.step("CreateScope", [])
    with case.subnet() as inner:
        _program(case, level + 1)
    order = case.random.permutation(len(BLOBS)).tolist()
    case.step("Do", [*BLOBS, scope], [*BLOBS, scope], net=inner, inner_blobs=BLOBS, outer_blobs_idx=order)


def _program(case, level):
    for _ in range(case.integer(1, 2)):
        case.choice(_assignment, *([_branch, _loop, _scope] if level < 3 else []))(case, level)


def programs(case):
    case.hardship.avoid("misfit", "empty")  # Caffe2 raises in operators that no output needs, which we do not run.
    for blob in BLOBS:
        case.step("Copy", [case.operand(case.normal([2, 3])) if blob == "c" else case.data([2, 3])], [blob])
    _program(case, 0)
    case.outputs += BLOBS[: case.integer(1, 3)]


def changing_shapes(case):
    """A blob that grows in a loop, and one that is unset, or a token, until the loop or a branch writes it."""
    x, limit = case.data([2, 3]), case.input(np.int64([case.integer(0, 3)]))
    case.step("Copy", [x], ["grown"])
    if case.chance():
        case.step("ConstantFill", [], ["late"], shape=[1])
    with case.subnet() as test:
        (rows,) = case.step("Shape", ["grown"], axes=[0])
        case.step("LT", [rows, *case.step("Mul", [limit, limit])], ["go"])
    with case.subnet() as body:
        case.step("Tanh", ["grown"], ["late"])
        case.step("Copy", case.step("Concat", ["grown", "late"], 2, axis=0)[:1], ["grown"])
    case.step("ConstantFill", [], ["go"], shape=[1], value=1, dtype=5)
    case.step("While", ["go"], ["late"], loop_net=body, cond_net=test)
    with case.subnet() as then:
        case.step("Flatten", [x], ["late"], axis=0)
    case.step("If", [case.input(np.array(case.chance(0.3)))], [], then_net=then)
    case.result("Copy", ["late"])
    case.outputs.append("grown")


FAMILIES = [programs, changing_shapes]
