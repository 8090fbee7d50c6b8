import json
import subprocess

import pytest

import ngimport
from tests.frontends.cntk.files import BATCH, OTHER_STEPS, STEPS, Network

FILES = {
    "a sequence for each line": "|a 1 2 |b 0:1\n|b 2:2.5 1:-1 |a 5e-1 -6\n",
    "ids": "7 |a 1 2 |b 0:1\n7 |a 4 5\n3 |a 7 8 |b 2:1\n|a 1 1 |b 1:1\n",
    "ids that start late": "|a 1 2 |b 0:1\n5 |a 4 5 |b 1:1\n5 |a 7 8 |b 2:1\n",
    "an id that returns": "1 |a 1 2 |b 1:1\n2 |a 3 4 |b 1:1\n1 |a 5 6 |b 2:1\n",
    "comments": "|# one |# two |a 1 2 |# 5 6 |b 0:1 |#end\n",
    "Windows": "\ufeff0\t|a\t1\t2\t|b\t0:1\r\n0|a 4 5|b 1:1\r\n",
    "repeated, short, empty and spare": "|a 1 2 |b 1:1 1:2 |c 9\n|a 3 |b |c 9\n",
}

READ_IN_CNTK = """
import json, sys, cntk, numpy
from cntk.io import *
a, b = cntk.sequence.input_variable(2), cntk.sequence.input_variable(3, is_sparse=True)
results = []
for path in sys.argv[1:]:
    streams = StreamDefs(a=StreamDef("a", 2), b=StreamDef("b", 3, is_sparse=True))
    source = MinibatchSource(CTFDeserializer(path, streams), randomize=False, max_sweeps=1)
    batch = source.next_minibatch(99, {a: source.streams.a, b: source.streams.b})
    dense = [cntk.times(x, numpy.eye(x.shape[0], dtype="f")).eval({x: batch[x]}) for x in (a, b)]
    results.append(dict(zip("ab", [[steps.tolist() for steps in each] for each in dense])))
print(json.dumps(results))
"""


@pytest.fixture
def recurrent(tmp_path):
    net = Network(tmp_path / "model")
    a, b = net.input([2], "a", STEPS), net.input([3], "b", OTHER_STEPS)
    return net.load(net.op("PastValue", a, net.constant(0), offset=1), net.op("Negate", b))


def two_inputs(tmp_path, first, second, dynamic=(BATCH,)):
    net = Network(tmp_path / "model")
    return net.load(*(net.op("Negate", net.input(x, name, dynamic)) for name, x in {"x": first, "z": second}.items()))


def plain(feeds):
    return {name: [each.tolist() for each in value] for name, value in feeds.items()}


def test_files_are_read_as_cntk_reads_them(recurrent, saved, framework_python):
    paths = [saved(text, f"{number}.ctf") for number, text in enumerate(FILES.values())]
    printed = subprocess.check_output([framework_python("cntk"), "-c", READ_IN_CNTK, *paths], text=True)
    expected = json.loads(printed.splitlines()[-1])
    assert [plain(ngimport.read_feeds(recurrent, path)) for path in paths] == expected


def test_sequences_of_different_lengths(recurrent, saved):
    feeds = ngimport.read_feeds(recurrent, saved(FILES["ids"]))
    assert plain(feeds) == {"a": [[[1, 2], [4, 5]], [[7, 8], [1, 1]]], "b": [[[1, 0, 0]], [[0, 0, 1], [0, 1, 0]]]}
    assert next(iter(plain(recurrent.run(feeds)).values())) == [[[0, 0], [1, 2]], [[0, 0], [7, 8]]]


def test_zeros_that_are_filled_in_are_stated(recurrent, saved):
    feeds = ngimport.read_feeds(recurrent, saved(FILES["repeated, short, empty and spare"]))
    assert feeds.notes[0].endswith("2 sequences; the short lines 2 are padded with zeros")


@pytest.mark.parametrize("dynamic", [(BATCH,), STEPS])
def test_streams_of_other_names_go_by_their_size(tmp_path, saved, dynamic):
    model = two_inputs(tmp_path, [1, 2, 2], [2], dynamic)
    feeds = ngimport.read_feeds(model, saved("|labels 0 1 |features 1 2 3 4\n"))
    assert plain(feeds) == {"x": [[[[1, 2], [3, 4]]]], "z": [[0, 1]]}
    assert "'x' is the stream 'features'" in feeds.notes[0]


def test_streams_that_would_fit_either_way_must_be_named(tmp_path, saved):
    model, path = two_inputs(tmp_path, [2], [2]), saved("|S0 1 2 |S1 3 4\n")
    with pytest.raises(ngimport.Error, match="streams 'S0', 'S1' cannot be paired with the inputs 'x', 'z'"):
        ngimport.read_feeds(model, path)
    assert plain(ngimport.read_feeds(model, {"x": f"{path}#S1", "z": f"{path}#S0"})) == {"x": [[3, 4]], "z": [[1, 2]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("|a 1 2 3 |b 1:1", "stream 'a': it has 1 row of 3 values"),
        ("|a 1 2 |b 3:1", "stream 'b': line 1: index 3 is beyond the input's 3 values"),
        ("|a 1 2 |b -1:1", "line 1: '-1:1' is not index:value"),
        ("|a 1 2,5 |b 1:1", "line 1: '2,5' is not a number"),
        ("|a 1 2 |b 1:1\n|a 1 2", "stream 'b': it has no sample in the sequence on line 2"),
        ("|a 1 2 |a 1 2 |b 1:1", "line 1 has the stream 'a' twice"),
        ("|a 1 2 |b 1:1\n3 4", "line 2 is not of the form"),
    ],
)
def test_a_message_names_the_line(recurrent, saved, text, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.read_feeds(recurrent, saved(text))
