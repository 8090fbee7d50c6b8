"""Small files that ask for too much."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ngimport
from ngcore import ops, positional
from ngcore.support.errors import ShapeError
from ngimport.cli import main
from tests.frontends.caffe2 import builders as c2
from tests.frontends.cntk.files import Network
from tests.frontends.onnx import builders as onnx
from tests.frontends.tensorflow import builders as tf

VAST = [2**20, 2**20]
ONE = np.ones(1, np.float32)


def test_onnx_filled_constant(tmp_path, refused):
    with refused("tensor"):
        onnx.load(tmp_path, "g () => (y) { y = ConstantOfShape(s) }", initializers={"s": np.int64(VAST)})


def test_onnx_sparse_tensor(tmp_path, refused):
    model = onnx.parse("g (float[1] x) => (y) { y = Add(x, w) }")
    stored = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*stored, VAST))
    with refused("tensor"):
        ngimport.load(onnx.save(tmp_path, model))


def test_an_empty_tensor_with_a_vast_axis(tmp_path, refused):
    model = onnx.parse("g () => (y) { y = SplitToSequence(w) }")
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2**50, 0]))
    with refused("tensor"):
        ngimport.load(onnx.save(tmp_path, model))


def test_tensorflow_repeated_constant(tmp_path, refused):
    value = tf.Raw(f"tensor {{ dtype: DT_FLOAT float_val: 1 tensor_shape {{ {tf.dims(VAST)} }} }}")
    with refused("tensor"):
        tf.load_graph(tmp_path, tf.node("w", "Const", value=value) + tf.node("y", "Neg", "w"))


def many_repeated_constants(folder):
    value = tf.Raw(f"tensor {{ dtype: DT_FLOAT float_val: [1, 2] tensor_shape {{ {tf.dims([2**26])} }} }}")
    constants = "".join(tf.node(f"w{i}", "Const", value=value) for i in range(20))
    return tf.write(folder / "graph.pbtxt", constants + tf.node("y", "AddN", *(f"w{i}" for i in range(20))))


def many_sparse_tensors(folder):
    model = onnx.parse(f"g () => (y) {{ y = Sum({', '.join(f'w{i}' for i in range(20))}) }}")
    for i in range(20):
        stored = numpy_helper.from_array(ONE, f"w{i}"), numpy_helper.from_array(np.int64([0]))
        tensor = helper.make_sparse_tensor(*stored, [2**26])
        if i % 2:
            model.graph.sparse_initializer.append(tensor)
        else:
            model.graph.node.append(helper.make_node("Constant", [], [f"w{i}"], sparse_value=tensor))
    return onnx.save(folder, model)


@pytest.mark.parametrize("write", [many_repeated_constants, many_sparse_tensors])
def test_many_declared_tensors_that_each_fit(tmp_path, refused, write):
    ngimport.set_limits(memory="2GiB")
    with refused("memory"):
        assert "the limit 'memory'" in ngimport.inspect(write(tmp_path)).problem
        ngimport.load(write(tmp_path))


def test_a_vast_list_of_axes(tmp_path, refused):
    with refused("nodes"):
        text = "g (float[1] x) => (y) { axes = Expand(zero, s) y = Unsqueeze(x, axes) }"
        onnx.load(tmp_path, text, initializers={"zero": np.int64(0), "s": np.int64([2**28])})


def test_caffe2_fill(tmp_path, refused):
    with refused("tensor"):
        c2.load(tmp_path, c2.net(c2.op("Add", "x w", "y")), c2.net(c2.op("ConstantFill", "", "w", shape=VAST)))(ONE)


def test_cntk_padding(tmp_path, refused):
    network = Network(tmp_path / "model")
    with refused("tensor"):
        network.apply("Pad", [[[1]]], paddingHead=VAST, paddingFoot=VAST, paddingMode=0, paddingConstantValue=0.0)


def test_a_shape_that_is_fed(tmp_path, refused, backend):
    model = onnx.load(tmp_path, "g (int64[2] s) => (y) { a = ConstantOfShape(s) y = Exp(a) }", backend=backend)
    assert model([2, 3]).shape == (2, 3)
    with refused("tensor"):
        model(VAST)


def test_an_input_that_would_be_made_up(tmp_path, refused):
    path = onnx.save(tmp_path, onnx.parse("g (float[1048576, 1048576] x) => (y) { y = Neg(x) }"))
    with refused("tensor"):
        ngimport.bench(path)


def test_padding_that_a_stride_hides_from_the_result(tmp_path, refused):
    text = "g (float[1, 1, 1] x) => (y) { y = MaxPool <kernel_shape = [1], pads = [%d, 0], strides = [%d]> (x) }"
    with refused("tensor"):
        onnx.load(tmp_path, text % (2**40, 2**40), backend="numpy")(ONE.reshape(1, 1, 1))


def test_stored_and_fed_tensors_may_be_larger_than_the_limit(tmp_path, backend):
    ngimport.set_limits(tensor=100)
    weights = np.arange(1000, dtype=np.float32)
    model = onnx.load(tmp_path, "g (float[N] x) => (y) { y = Add(x, w) }", initializers={"w": weights}, backend=backend)
    assert model(weights).tolist() == list(range(0, 2000, 2))


def many_outputs(count, source):
    names = [f"y{i}" for i in range(count)]
    nodes = " ".join(f"c{i} = Constant <value_float = {i + 2}.0> () y{i} = Pow(a, c{i})" for i in range(count))
    return f"g (float[1] x, int64[1] n) => ({', '.join(names)}) {{ {source} {nodes} }}"


@pytest.mark.parametrize("source", ["a = Expand(x, s)", "a = ConstantOfShape(s)"], ids=["computed", "constant"])
def test_many_tensors_that_each_fit(tmp_path, refused, backend, source):
    ngimport.set_limits(memory="4GiB")
    model = onnx.load(tmp_path, many_outputs(20, source), initializers={"s": np.int64([2**26])}, backend=backend)
    with refused("memory"):
        model.run({"x": ONE})


def test_many_tensors_whose_size_only_the_run_shows(tmp_path, refused, backend):
    ngimport.set_limits(memory="8MiB")
    model = onnx.load(tmp_path, many_outputs(100, "a = Expand(x, n)"), backend=backend)
    with refused("memory"):
        model.run({"x": ONE, "n": [2**18]})


@pytest.mark.parametrize("shape", ["s", "n"], ids=["stored", "fed"])
def test_one_tensor_under_many_names(tmp_path, refused, backend, shape):
    ngimport.set_limits(memory="8MiB")
    names = [f"y{i}" for i in range(100)]
    copies = " ".join(f"{name} = Identity(a)" for name in names)
    text = f"g (float[1] x, int64[1] n) => ({', '.join(names)}) {{ a = Expand(x, {shape}) {copies} }}"
    model = onnx.load(tmp_path, text, initializers={"s": np.int64([2**18])}, backend=backend)
    with refused("memory"):
        model.run({"x": ONE, "n": [2**18]})


def test_memory_that_is_freed_counts_once(tmp_path, backend):
    ngimport.set_limits(memory="20KiB")
    chain = " ".join(f"x{i + 1} = Sin(x{i})" for i in range(100))
    assert not onnx.load(tmp_path, f"g (float[1024] x0) => (x100) {{ {chain} }}", backend=backend)(np.zeros(1024)).any()


def test_a_loop_that_hoards(tmp_path, refused):
    ngimport.set_limits(memory="4MiB")
    text = """g (float[10000] x, int64 n) => (y) {
        y = Loop (n, ) <body = b (int64 i, bool go) => (bool again, float[10000] item) {
            again = Identity(go) f = Cast <to = 1> (i) item = Add(x, f) }> }"""
    with refused("memory"):
        onnx.load(tmp_path, text).run({"x": np.zeros(10000), "n": 90_000})


@pytest.mark.parametrize(
    "graph",
    [
        tf.node("y", "Unpack", "x", num=10**9),
        tf.const("axis", tf.i32(0)) + tf.node("y", "Split", "axis", "x", num_split=10**9),
        "".join(tf.node(f"y{i}", "Unpack", "x", num=10**6) for i in range(9)),
        tf.const("n", tf.i32(2**31 - 1))
        + tf.node("a", "TensorArrayV3", "n", dtype=tf.FLOAT)
        + tf.node("y", "TensorArraySizeV3", "a", "a:1"),
        tf.node("i", "Const", value=tf.Raw(f"tensor {{ dtype: DT_INT16 tensor_shape {{ {tf.dims([200_000])} }} }}"))
        + tf.node("y", "StridedSlice", "x", "i", "i", "i"),
    ],
    ids=["unpack", "split", "results", "list", "bounds"],
)
def test_counts_of_parts(tmp_path, refused, graph):
    ngimport.set_limits(nodes=100_000)
    with refused("nodes"):
        tf.load_graph(tmp_path, tf.placeholder("x", [None]) + graph).run({"x": ONE})


@pytest.mark.parametrize(
    "name", ["onnx/digits.onnx", "tensorflow/digits", "caffe2/predict_net.pb", "cntk/digits.model"]
)
def test_node_count(request, refused, name):
    ngimport.set_limits(nodes=5)
    with refused("nodes"):
        ngimport.load(request.config.rootpath / "models" / name)


def test_a_number_of_bits_that_would_make_a_vast_integer(tmp_path):
    quantize = tf.node("y", "QuantizeAndDequantizeV2", "x", "x", "x", num_bits=10**9)
    with pytest.raises(ngimport.Error, match="num_bits must be from 1 to 61"):
        tf.load_graph(tmp_path, tf.placeholder("x", [1]) + quantize)


def test_lengths_whose_product_passes_64_bits():
    with pytest.raises(ShapeError, match="do not fit in 64 bits"):
        ops.merge_axes(positional.placeholder([2**62, 2**62], "float32"), 0, 2)


def onnx_functions(*bodies):
    return " ".join(f'<domain: "local", opset_import: ["" : 17, "local" : 1]> {body}' for body in bodies)


def doubling_onnx(levels):
    bodies = [f"F{i} (a) => (c) {{ b = local.F{i + 1}(a) c = local.F{i + 1}(b) }}" for i in range(levels)]
    last = f"F{levels} (a) => (c) {{ one = Constant <value_float = 1.0> () c = Add(a, one) }}"
    return "g (float[1] x) => (y) { y = local.F0(x) }" + onnx_functions(*bodies, last)


def test_onnx_functions_that_double(tmp_path, refused):
    assert onnx.load(tmp_path, doubling_onnx(5))(ONE) == 33
    with refused("inlining"):
        onnx.load(tmp_path, doubling_onnx(40))


def test_onnx_graphs_that_double_by_being_passed(tmp_path, refused):
    both = "If <then_branch: graph = @g, else_branch: graph = @g> (a)"
    bodies = [f"F{i} <g> (a) => (c) {{ c = local.F{i + 1} <g = t () => (d) {{ d = {both} }}> (a) }}" for i in range(40)]
    main_graph = "m (bool x) => (y) { y = local.F0 <g = t () => (d) { d = Not(x) }> (x) }"
    with refused("inlining"):
        onnx.load(tmp_path, main_graph + onnx_functions(*bodies, f"F40 <g> (a) => (c) {{ c = {both} }}"))


def tensorflow_functions(callees):
    bodies = ["".join(tf.call(f"c{k}", f"f{j}", "a") for k, j in enumerate(callees(i))) for i in range(30)]
    functions = (tf.function(f"f{i}", ["a"], body, b="c0:output:0" if body else "a") for i, body in enumerate(bodies))
    return tf.placeholder("x", [1]) + tf.call("y", "f0", "x") + tf.library(*functions)


def test_tensorflow_functions_that_double(tmp_path, refused):
    with refused("inlining"):
        tf.load_graph(tmp_path, tensorflow_functions(lambda i: [i + 1] * 2 * (i < 29)))


def test_tensorflow_functions_that_all_call_each_other(tmp_path):
    with pytest.raises(ngimport.Error, match=r"recursive call|the limit 'inlining'"):
        tf.load_graph(tmp_path, tensorflow_functions(lambda i: range(30)))


def test_call_depth(tmp_path, refused):
    ngimport.set_limits(call_depth=4)
    assert onnx.load(tmp_path, doubling_onnx(3))(ONE) == 9
    with refused("call_depth"):
        onnx.load(tmp_path, doubling_onnx(4))


def nested_loops(depth):
    """Each loop's value starts with one cell and comes back with as many as `x` has, so each is built twice."""
    body = f"r{depth} = Add(v{depth}, x)"
    for i in reversed(range(depth)):
        head = f"b (int64 i{i}, bool g{i}, v{i + 1}) => (bool g{i}, r{i + 1})"
        body = f"s{i} = ReduceMax(v{i}) r{i} = Loop (n, , s{i}) <body = {head} {{ {body} }}>"
    return f"g (float[N] x, int64 n) => (r0) {{ v0 = Identity(x) {body} }}"


def test_nested_loops(tmp_path, refused):
    assert onnx.load(tmp_path, nested_loops(4)).run({"x": ONE, "n": 2})["r0"] == 17
    ngimport.set_limits(nesting=3)
    with refused("nesting"):
        onnx.load(tmp_path, nested_loops(4))


def test_nesting_within_the_limit_whose_work_doubles_with_each_level(tmp_path, refused):
    ngimport.set_limits(nesting=20)
    with refused("nesting"):
        onnx.load(tmp_path, nested_loops(20))


def test_caffe2_loops_in_conditions(tmp_path, refused):
    net = c2.net(c2.op("Not", "go", "go"))
    for _ in range(25):
        net = c2.net(c2.op("While", "go", "", loop_net=c2.net(c2.op("Relu", "x", "x")), cond_net=net))
    ngimport.set_limits(nesting=30)
    with refused("nesting"):
        c2.load(tmp_path, c2.Net(c2.field(2, c2.op("Relu", "x", "x"))) + net)


DEEP = 100_000
NESTED_TEXTS = {
    "tensorflow": 'node { name: "a" op: "b" ' + "unknown { " * DEEP,
    "caffe2": "op { arg { n { " * DEEP,
    "onnx": "ir_version: 8 graph { " + "node { attribute { g { " * DEEP,
    "onnx json": '{"irVersion": 8, "graph": ' + "[" * DEEP,
    "onnx graphs": "<ir_version: 8> " + "g () => (y) { y = If <then_branch = " * DEEP,
    "onnx types": "<ir_version: 8> g (" + "seq(" * DEEP,
}


@pytest.mark.unforeseen  # protobuf's text parser has no limit but Python's own
@pytest.mark.parametrize("form", NESTED_TEXTS)
def test_deeply_nested_text(tmp_path, form):
    with pytest.raises(ngimport.Error, match=r"nested too deeply|not a whole"):
        ngimport.load(tf.write(tmp_path / "model", NESTED_TEXTS[form]))


@pytest.mark.parametrize(
    ("given", "amount"), [(7, 7), ("5_000", 5000), ("1.5 KiB", 1536), ("2GB", 2 * 10**9), ("3m", 3 * 10**6)]
)
def test_amounts(given, amount):
    ngimport.set_limits(memory=given)
    assert ngimport.set_limits()["memory"] == amount


@pytest.mark.parametrize("amounts", [{"memory": "lots"}, {"memory": "2 XB"}, {"nodes": 0}, {"nodes": 1.5}, {"ram": 1}])
def test_bad_amounts_change_nothing(amounts):
    before = ngimport.set_limits()
    with pytest.raises(ngimport.Error, match="limit"):
        ngimport.set_limits(tensor=9, **amounts)
    assert ngimport.set_limits() == before


def test_the_flag_raises_a_limit_for_one_command(tmp_path, capsys):
    path = onnx.save(
        tmp_path, onnx.parse("g () => (y) { y = ConstantOfShape(s) }", initializers={"s": np.int64([999])})
    )
    ngimport.set_limits(tensor=100)
    for flags, status in ((["--limit", "tensor=4kB"], 0), ([], 2)):
        with pytest.raises(SystemExit) as ended:
            main(["run", str(path), *flags])
        assert ended.value.code == status
    assert "needs 3.9 KiB, and the limit 'tensor' is 100 bytes" in capsys.readouterr().err
