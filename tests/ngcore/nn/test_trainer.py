"""The training loop, and saving and resuming its state."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from ngcore.nn import samples

SAMPLE = Path(__file__).parent / "samples/training_state_1.npz"
N, F = ng.axis("N", role=ng.Role.BATCH), ng.axis("F", 3)
X, Y = ng.placeholder([N, F], name="x"), ng.placeholder([N], "int64", name="y")
XS = np.sin(np.arange(66.0)).reshape(22, 3)
YS = np.arange(22) % 2


def classifier(seed=0, hidden=4, optimizer=None, backend="native"):
    """It has every kind of state: weights, running statistics, random state, slots and a rate that changes."""
    nn.seed(seed)
    network = nn.Sequential(nn.Affine(hidden), nn.BatchNorm(), nn.Tanh(), nn.Dropout(0.5), nn.Affine(2))
    optimizer = optimizer or nn.Adam(nn.exponential_rate(0.1, 0.9))
    return nn.Trainer(lambda x, y: nn.softmax_cross_entropy(network(x), y), [X, Y], optimizer, backend=backend)


@pytest.fixture
def state(tmp_path):
    def of(trainer):
        trainer.save(tmp_path / "probe.npz")
        return {name: array.tolist() for name, array in np.load(tmp_path / "probe.npz").items()}

    return of


def summing(inputs):
    """After training, the variable is the sum of what it was fed."""
    total = ng.variable(0, dtype="float64")
    return total, nn.Trainer(lambda x, *others: -ng.sum(total * x), inputs, nn.SGD(1))


def test_a_step_returns_the_mean_loss_from_before_it():
    w = ng.variable(1)
    trainer = nn.Trainer(lambda x: (w * x) ** 2, [ng.placeholder([N])], nn.SGD(0.05))
    assert trainer.step([1, 3]) == 5
    assert (w.array, trainer.iteration, trainer.epoch) == (0.5, 1, 0)


def test_each_epoch_has_every_sample_once_in_a_new_order():
    def order(trainer, w):
        before = w.array
        trainer.fit(np.eye(7), batch_size=1)
        return (w.array - before).tolist()

    # The rate is the step's number in the epoch, and each sample moves one element of w.
    w = ng.variable(0, [ng.axis("F", 7)])
    rate = nn.SGD(lambda iteration: ng.cast(iteration % 7 + 1, "float32"))
    nn.seed(0)
    trainer = nn.Trainer(lambda x: -ng.dot(w, x), [ng.placeholder([N, *w.axes])], rate)
    first, second = order(trainer, w), order(trainer, w)
    assert sorted(first) == sorted(second) == [1, 2, 3, 4, 5, 6, 7]
    assert first != second


def test_an_epochs_loss_weighs_a_short_batch_less():
    w = ng.variable(1)
    trainer = nn.Trainer(lambda x: w * x, [ng.placeholder([N])], nn.SGD(0))
    assert trainer.fit([1, 2, 4, 8, 10], epochs=2, batch_size=4) == [5, 5]
    assert (trainer.iteration, trainer.epoch) == (4, 2)


def test_the_batch_axis_may_be_anywhere_or_absent():
    total, trainer = summing([ng.placeholder([F, N], "float64"), ng.placeholder([F])])
    trainer.fit(np.ones((3, 5)), [1, 2, 3], batch_size=2)
    assert (total.array, trainer.iteration) == (15, 3)


def test_a_fixed_batch_leaves_the_rest_out():
    total, trainer = summing([ng.placeholder([ng.axis("N", 4, ng.Role.BATCH)], "float64")])
    trainer.fit(np.ones(11), epochs=2)
    assert (total.array, trainer.epoch) == (16, 2)
    with pytest.raises(ng.Error, match="batch_size is 5"):
        trainer.fit(np.ones(11), batch_size=5)


def test_a_variable_that_is_not_trainable_stays():
    fixed, free = ng.variable(1), ng.variable(1)
    fixed.trainable = False
    nn.Trainer(lambda: fixed * free, [], nn.SGD(0.5, weight_decay=0.5)).step()
    assert (fixed.array, free.array) == (1, 0.25)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: classifier().fit(XS, YS[:-1]), "input 'x' has 22, input 'y' has 21"),
        (lambda: classifier().fit(XS), "takes 2 inputs"),
        (lambda: classifier().fit(XS.T, YS), r"input 'x': it has shape \[3, 22\]"),
        (lambda: classifier().fit(XS[:0], YS[:0]), "0 samples do not make a batch"),
        (lambda: classifier().fit(XS, YS, batch_size=0), "batch_size must be"),
        (lambda: summing([ng.placeholder([F], "float64")])[1].fit([1, 2, 3]), "no axes with the role BATCH"),
        (lambda: nn.Trainer(ng.sum, [X], nn.SGD(1)), "no trainable variable"),
        (lambda: nn.Trainer(ng.sum(X), [X], nn.SGD(1)), "must be a function of the inputs"),
        (lambda: nn.Trainer(lambda y: y, [Y], nn.SGD(1)), "floating-point tensor"),
        (lambda: nn.Trainer(ng.sum, [X], nn.SGD), "optimiser must be"),
    ],
)
def test_misuse_is_explained(call, complaint):
    with pytest.raises(ng.Error, match=complaint):
        call()


def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, state, backend):
    whole = classifier(backend=backend)
    losses = whole.fit(XS, YS, epochs=4, batch_size=8)
    classifier(backend=backend).fit(XS, YS, epochs=2, batch_size=8, save_to=tmp_path / "run.npz")
    resumed = classifier(seed=1, backend=backend)
    resumed.restore(tmp_path / "run.npz")
    assert resumed.fit(XS, YS, epochs=4 - resumed.epoch, batch_size=8) == losses[2:]
    assert state(resumed) == state(whole)


def test_a_run_resumes_from_the_middle_of_an_epoch(tmp_path, state, monkeypatch):
    whole, interrupted, resumed = classifier(), classifier(), classifier(seed=1)
    whole.fit(XS, YS, epochs=3, batch_size=8)
    batch = samples.Samples.batch

    def until_ctrl_c(self, chosen):
        if interrupted.iteration == 4:
            raise KeyboardInterrupt
        return batch(self, chosen)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(samples.Samples, "batch", until_ctrl_c)
        interrupted.fit(XS, YS, epochs=3, batch_size=8)
    interrupted.save(tmp_path / "run.npz")
    resumed.restore(tmp_path / "run.npz")
    with pytest.raises(ng.Error, match="has seen 8 samples, and these data have only 5"):
        resumed.fit(XS[:5], YS[:5])
    resumed.fit(XS, YS, epochs=3 - resumed.epoch, batch_size=8)
    assert state(resumed) == state(whole)


def test_version_1_of_the_file_is_read(state):
    """The sample is `classifier()` after two epochs in batches of 8. Never write it again."""
    trainer = classifier(seed=1)
    trainer.restore(SAMPLE)
    assert (trainer.iteration, trainer.epoch) == (6, 2)
    assert state(trainer) == {name: array.tolist() for name, array in np.load(SAMPLE).items()}


def test_narrow_floats_are_saved_exactly(tmp_path):
    w = ng.variable(1.5, dtype="bfloat16")
    trainer = nn.Trainer(lambda: w * w, [], nn.SGD(0.25))
    trainer.save(tmp_path / "run.npz")
    trainer.step()
    trainer.restore(tmp_path / "run.npz")
    assert (w.array.dtype.name, float(w.array)) == ("bfloat16", 1.5)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"hidden": 5}, r"'network/sequential/affine/weights' is f32\[3, 4\] in the file and f32\[3, 5\] in the"),
        ({"optimizer": nn.SGD(1, momentum=0.5)}, r"(?s)file lacks '[^']*/velocity'.*trainer lacks '[^']*/mean'"),
    ],
)
def test_a_file_that_does_not_fit_says_how_and_changes_nothing(options, complaint, state):
    trainer = classifier(**options)
    before = state(trainer)
    with pytest.raises(ng.Error, match=complaint):
        trainer.restore(SAMPLE)
    assert state(trainer) == before


def altered(**changes):
    return lambda path: np.savez(path, **dict(np.load(SAMPLE)) | changes)


def with_a_flipped_bit(path):
    data = bytearray(SAMPLE.read_bytes())
    data[zipfile.ZipFile(SAMPLE).infolist()[-1].header_offset - 1] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("weights"), "not a NumPy"),
        (lambda path: path.write_bytes(SAMPLE.read_bytes()[:-100]), "cannot be read"),
        (with_a_flipped_bit, "Bad CRC"),
        (lambda path: np.savez(path, x=XS), "not a training state"),
        (altered(training_state_version=2), "has version 2, and this release reads version 1"),
        (altered(epoch=-1), "'epoch' cannot be negative"),
        (altered(epoch=np.array([{}])), "Object arrays cannot be loaded"),
    ],
)
def test_a_bad_file_changes_nothing(write, complaint, tmp_path, state):
    trainer = classifier()
    before = state(trainer)
    write(tmp_path / "bad.npz")
    with pytest.raises(ng.Error, match=rf"bad\.npz: .*{complaint}"):
        trainer.restore(tmp_path / "bad.npz")
    assert state(trainer) == before


def test_a_failed_save_leaves_the_last_one(tmp_path, monkeypatch):
    def disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    trainer, path = classifier(), tmp_path / "run.npz"
    trainer.save(path)
    saved = path.read_bytes()
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(ng.Error, match="No space left"):
        trainer.fit(XS, YS, save_to=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (saved, [path])


def test_a_nan_loss_stops_training_and_leaves_all_whole(tmp_path, state, backend):
    trainer, path = classifier(backend=backend), tmp_path / "run.npz"
    trainer.fit(XS, YS, save_to=path)
    before, saved = state(trainer), path.read_bytes()
    with pytest.raises(nn.Diverged, match="stopped at iteration 1: the loss is nan"):
        trainer.fit(np.where(XS.max() == XS, np.nan, XS), YS, save_to=path)
    assert (state(trainer), path.read_bytes()) == (before, saved)


def test_an_infinite_gradient_of_a_finite_loss_stops_training():
    w = ng.variable(0, name="w")
    trainer = nn.Trainer(lambda: ng.sqrt(w), [], nn.SGD(1))
    with pytest.raises(nn.Diverged, match="NaN or an infinity in 'network/w'"):
        trainer.step()
    assert (w.array, trainer.iteration) == (0, 0)


def test_a_weight_may_be_infinite_from_the_start():
    w = ng.variable([0, -np.inf, 0], [F])
    nn.Trainer(lambda: ng.sum(ng.exp(w)), [], nn.SGD(1)).step()
    assert w.array.tolist() == [-1, -np.inf, -1]
