"""Finding the prediction in graphs that were saved with their losses and optimisers."""

import re

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import (
    FLOAT,
    const,
    counted_loop,
    enter,
    f32,
    i32,
    meta_graph,
    node,
    placeholder,
    saver,
    variable,
    write,
    write_checkpoint,
)

W = f32([[1, 0, 2], [0, 1, -1]])
X, SCORES = [[1, 2]], [[1, 2, 0]]


def checkpoint(folder, program, extra="", **values):
    """`program` has statements `NAME = OP OPERAND...`, and `minimize LOSS VARIABLE...` for Adam.

    Operands that it does not define are variables if they start with w, numbers, or else placeholders.
    """
    graph, defined, read = extra, set(re.findall(r'node \{ name: "([^"]+)"', extra)), {}
    for count, words in enumerate(map(str.split, re.split(r"[;\n]", program.strip()))):
        if words[0] == "minimize":
            gradient = f"gradients_{count}/{words[1]}_grad/Tile"
            graph += node(gradient, "Tile", words[1])
            graph += "".join(node(f"step_{count}_{x}", "ApplyAdam", x, f"{x}_m", gradient) for x in words[2:])
            read |= dict.fromkeys(f"{x}_m" for x in words[2:])
        else:
            graph += node(words[0], *words[2:], **({"dtype": FLOAT} if "Random" in words[2] else {}))
            defined.add(words[0])
            read |= dict.fromkeys(words[3:])
    stored = {name: values.get(name, W) for name in read if name.startswith("w") and name not in defined}
    for name in (name for name in read if name.partition(":")[0] not in defined):
        if name in stored:
            graph += variable(name, stored[name].shape)
        else:
            graph += const(name, f32(name) if "." in name else i32(name)) if name[0].isdigit() else placeholder(name)
    write_checkpoint(folder / "net", stored)
    return write(folder / "net.meta", meta_graph(graph + saver({name: name for name in stored})))


def case(program, *outputs, id, inputs=("x",)):
    return pytest.param(program, list(inputs), list(outputs), id=id)


@pytest.mark.parametrize(
    ("program", "inputs", "outputs"),
    [
        case(
            """z = MatMul x w; p = Softmax z; total = Sum p 1; q = RealDiv p total; high = Minimum q 1.0
            low = Maximum high 0.001; Log = Log low; m = Mul y Log; loss = Sum m 1; minimize loss w
            ArgMax = ArgMax p 1; truth = ArgMax y 1; right = Equal ArgMax truth""",
            "p",
            id="clipped cross-entropy",
        ),
        case(
            """z = MatMul x w; p = Sigmoid z; a = Add p 0.001; la = Log a; b = Sub 1.0 p; lb = Log b; m = Mul x la
            n = Mul x lb; loss = Add m n; minimize loss w""",
            "p",
            id="an autoencoder's cross-entropy",
        ),
        case(
            "z = MatMul x w; y2 = Relu z; d = Sub y2 x; s = Square d; loss = Mean s 0; minimize loss w", "y2", id="mse"
        ),
        case(
            "z = MatMul x w; e = Exp z; a = Add e 1.0; rate = Log a; loss = SquaredDifference rate y; minimize loss w",
            "rate",
            id="a softplus that is spelt out",
        ),
        case(
            "z = MatMul x w; p = Exp z; l = Log p; ly = Log y; loss = SquaredDifference l ly; minimize loss w",
            "p",
            id="an error of logarithms",
        ),
        case(
            """z = MatMul x w; flat = Reshape z 1; some = Gather flat mask; loss = SquaredDifference some y
            minimize loss w""",
            "z",
            id="a masked error",
        ),
        case(
            "z = MatMul x w; a = Abs z; c = Minimum a 5.0; loss = SquaredDifference c y; minimize loss w",
            "c",
            id="a regression's own clipping",
        ),
        case(
            """z = MatMul x w; softmax_cross_entropy_with_logits/Reshape = Reshape z 1
            loss = SoftmaxCrossEntropyWithLogits softmax_cross_entropy_with_logits/Reshape y; minimize loss w
            Softmax = Softmax z; ArgMax = ArgMax Softmax 1; right = Equal ArgMax y; log = LogSoftmax z""",
            *("z", "Softmax"),
            id="logits and their softmax",
        ),
        case(
            """q = MatMul x w; hot = OneHot action 3; m = Mul q hot; taken = Sum m 1; other = MatMul next w2
            best = Max other 1; goal = Add reward best; fixed = StopGradient goal
            loss = SquaredDifference taken fixed; minimize loss w""",
            "q",
            id="Q-learning",
        ),
        case(
            "z = MatMul x w; legal = Mul z mask; p = Softmax legal; l = Log p; loss = Mul l y; minimize loss w",
            "p",
            inputs=["x", "mask"],
            id="a mask before the softmax",
        ),
        case(
            """z = MatMul x w; size = L2Loss w; d = Sub z y; s = Square d; loss = Add s size; minimize loss w
            Max = Max z 1; u = RandomUniform 1; drawn = Mul z u; hot = RealDiv z temperature; text = Decode z""",
            "z",
            id="weight decay, and results that are no predictions",
        ),
        case(
            """g = MatMul noise w; image = Tanh g; fake = MatMul image w2; real = MatMul x w2; gl = Mean fake 0
            dl = Sub fake real; minimize gl w; minimize dl w2""",
            "image",
            inputs=["noise"],
            id="a generator and its critic",
        ),
        case(
            """a = MatMul x w; b = MatMul x2 w; d = Sub a b; s = Square d; loss = Mul s same; minimize loss w""",
            "a",
            id="a Siamese pair",
        ),
        case(
            """z = MatMul x w; p = Softmax z; l = Log p; pl = Mul l advantage; v = MatMul x w2
            vl = SquaredDifference v returns; minimize pl w; minimize vl w2""",
            *("p", "v"),
            id="an actor and a critic",
        ),
        case(
            """u = RandomUniform 1; dropped = Mul x u; z = MatMul dropped w; t = Tanh z; loss = SquaredDifference t y
            minimize loss w; z2 = MatMul x w; t2 = Tanh z2; accuracy = Equal t2 y""",
            "t2",
            id="a copy without dropout",
        ),
        case(
            """z = MatMul x w; d = Sub z y; xt = Transpose x 1; g = MatMul xt d; new = Sub w g; step = Assign w new""",
            "z",
            id="backpropagation by hand",
        ),
        case(
            """z = MatMul x w; loss = SquaredDifference z y; gradients/loss_grad/Mul = Mul loss x
            new = Sub w gradients/loss_grad/Mul; step = Assign w new""",
            "z",
            id="Keras's optimisers",
        ),
        case(
            """a = Gather w user; b = Gather w2 item; m = Mul a b; rating = Sum m 1; d = Sub rating y; error = L2Loss d
            sa = L2Loss a; sb = L2Loss b; loss = AddN error sa sb; minimize loss w w2""",
            "rating",
            inputs=["user", "item"],
            id="embeddings with a penalty",
        ),
        case(
            """size = Pack 1 2; u = RandomUniform size; image = MatMul u w; fake = MatMul image w2
            real = MatMul x w2; gl = Mean fake 0; dl = Sub fake real; minimize gl w; minimize dl w2""",
            "image",
            inputs=[],
            id="a generator with noise of its own",
        ),
        case(
            """batch = IteratorGetNext; x = PlaceholderWithDefault batch; z = MatMul x w; e = Exp z; t = Sum e 1
            p = RealDiv e t; a = Add p 0.001; l = Log a; loss = Mul l batch:1; minimize loss w""",
            "p",
            id="an input that replaces a pipeline",
        ),
        case(
            "z = Mul x w; line = Add z w2; loss = SquaredDifference line y; minimize loss w w2", "line", id="no matrix"
        ),
    ],
)
def test_the_outputs_are_what_enters_the_loss(tmp_path, program, inputs, outputs):
    model = ngimport.load(checkpoint(tmp_path, program))
    assert (list(model.inputs), list(model.outputs)) == (inputs, outputs)


CLASSIFIER = "z = MatMul x w; loss = SoftmaxCrossEntropyWithLogits z y; minimize loss w; Softmax = Softmax z"


def test_all_agree_on_the_prediction_and_say_what_it_is(tmp_path):
    path = checkpoint(tmp_path, CLASSIFIER)
    model, probabilities = ngimport.load(path), np.exp(SCORES) / np.exp(SCORES).sum()
    assert model.run({"x": f32(X)})["z"].tolist() == SCORES
    assert np.allclose(model(f32(X)), probabilities)
    assert model.predictions == ngimport.inspect(path).predictions == ["z", "Softmax"]
    assert re.search(r"z .*the prediction", str(ngimport.inspect(path)))
    conversion = ngimport.convert(path, tmp_path / "net.onnx")
    assert (list(conversion.inputs), list(conversion.outputs)) == (["x"], ["z", "Softmax"])
    assert "prediction is taken to be 'z', 'Softmax'" in conversion.notes[0]


def test_a_recording_of_other_outputs_still_serves(tmp_path):
    np.savez(tmp_path / "old.npz", x=f32(X), Log=np.log(f32([[2, 3, 1]])))
    path = checkpoint(tmp_path, "z = MatMul x w; a = Add z 1.0; Log = Log a; loss = Mul Log y; minimize loss w")
    assert list(ngimport.compare(path, against=tmp_path / "old.npz").outputs) == ["Log"]


TWICE = """a = MatMul x w; la = SquaredDifference a y; minimize la w
           b = MatMul x w2; lb = SquaredDifference b y; minimize lb w2"""


def test_rival_networks_are_listed(tmp_path):
    path = checkpoint(tmp_path, TWICE)
    with pytest.raises(ngimport.Error, match=r"it trains 2 networks.*\n.*\n  --fetch a\n  --fetch b"):
        ngimport.load(path)
    assert ngimport.load(path, outputs=["b"])(f32(X)).tolist() == SCORES
    inspection = ngimport.inspect(path)
    assert (list(inspection.outputs), inspection.predictions, inspection.command) == (["a", "b"], [], None)


def test_a_network_whose_optimiser_never_ran_is_no_rival(tmp_path):
    assert list(ngimport.load(checkpoint(tmp_path, TWICE, w_m=0 * W)).outputs) == ["b"]


def test_a_loss_without_an_optimiser_needs_its_labels(tmp_path):
    model = ngimport.load(checkpoint(tmp_path, "z = MatMul x w; loss = SquaredDifference z y"))
    assert {name: y.tolist() for name, y in model.run({"x": f32(X)}).items()} == {"z": SCORES}
    assert model.run({"x": f32(X), "y": f32([[1, 1, 1]])})["loss"].tolist() == [[0, 1, 1]]


LOOP = const("n", i32(2)) + enter("loop/start", "loop", "start") + node("loop/sum", "Add", "loop/h", "loop/start")
LOOP += counted_loop("loop", "n", h=("start", "loop/sum"))


def test_the_copies_of_a_condition_are_no_outputs(tmp_path):
    path = checkpoint(tmp_path, "z = MatMul x w; big = Greater z 1.0; cond/pred_id = Identity big; y = Neg z")
    assert list(ngimport.load(path).outputs) == ["y"]


def test_a_loops_unread_results_are_no_outputs_unless_it_was_frozen_with_them(tmp_path):
    path = checkpoint(tmp_path, "start = MatMul x w; y = Neg loop/h/Exit; unused = Neg x", LOOP)
    assert list(ngimport.load(path).outputs) == ["y", "unused"]
    frozen = write(tmp_path / "frozen.pbtxt", LOOP + placeholder("start") + node("y", "Neg", "loop/h/Exit"))
    assert list(ngimport.load(frozen).outputs) == ["loop/i/Exit", "y"]
