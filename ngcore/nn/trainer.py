"""The training loop, whose step is one compiled graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ngcore.named.arithmetic import cast, mean
from ngcore.named.derivatives import deriv
from ngcore.named.functions import function
from ngcore.named.tensor import Tensor
from ngcore.named.variables import Variable, assign, by_unique_name, persistent, store, variables
from ngcore.nn.modes import built_by_default, training
from ngcore.nn.optimizers import Optimizer, descent
from ngcore.nn.randomness import generator
from ngcore.nn.samples import Samples
from ngcore.nn.settings import require_count
from ngcore.nn.state_files import read_state, write_state
from ngcore.support.dtypes import INT64, Array, is_float, working_dtype
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike


class Diverged(Error):
    """A step that gave NaN or an infinity, and was therefore not taken."""


class Trainer:
    """Minimises the mean of `loss(*inputs)` over the trainable variables that it depends on.

    `loss` is called once, in training mode. Its value, its derivatives, the optimiser and the layers' own updates
    become one compiled graph.
    """

    def __init__(
        self,
        loss: Callable[..., Tensor],
        inputs: Sequence[Tensor],
        optimizer: Optimizer,
        *,
        backend: str = "native",
        threads: int | None = None,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise Error(f"the optimiser must be one such as `Adam(0.001)`, not {optimizer!r}")
        self._inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
        with training() as layer_updates:
            cost = _mean_loss(loss, self._inputs)
        self._iteration, self._epoch, self._samples_seen = (persistent(0, dtype=INT64) for _ in range(3))
        self._shuffle_seed = persistent(generator().integers(2**63), dtype=INT64)

        fed = {x.value for x in self._inputs}
        touched = [x for update in layer_updates for x in (update.variable, update.value)]
        network = by_unique_name(each for each in variables(cost, *touched) if each.value not in fed)
        read = set(variables(cost))
        trained = {name: each for name, each in network.items() if each.trainable and each in read}
        if not trained:
            raise Error("the loss depends on no trainable variable")
        moves, slots = descent(optimizer, trained, deriv(cost, list(trained.values())), self._iteration)
        updates = [*layer_updates, *moves, *slots, assign(self._iteration, self._iteration + 1)]
        self._function = function(self._inputs, cost, updates, backend=backend, threads=threads)

        # These names are those in the state file.
        self._progress = {
            "iteration": self._iteration,
            "epoch": self._epoch,
            "samples_seen_in_epoch": self._samples_seen,
            "shuffle_seed": self._shuffle_seed,
        }
        # A learning rate may read variables too.
        known = {*network.values(), self._iteration, *(slot.variable for slot in slots)}
        of_optimizer = [*(slot.variable for slot in slots), *(x for x in self._function.variables if x not in known)]
        self._state = (
            self._progress
            | {f"network/{name}": each for name, each in network.items()}
            | {f"optimizer/{name}": each for name, each in by_unique_name(of_optimizer).items()}
        )

    @property
    def iteration(self) -> int:
        """The number of steps taken."""
        return int(self._iteration.array)

    @property
    def epoch(self) -> int:
        """The number of epochs that `fit` has finished."""
        return int(self._epoch.array)

    def step(self, *arrays: Any) -> float:
        """Train on one batch, an array for each input, and return its loss from before the step."""
        with self._all_or_nothing():
            return self._step(arrays)

    def fit(
        self, *arrays: Any, epochs: int = 1, batch_size: int | None = None, save_to: PathLike | None = None
    ) -> list[float]:
        """Train for `epochs` more epochs, shuffling the samples for each, and return each epoch's mean loss.

        An epoch that was interrupted is finished first, and counts as one. `batch_size` is 32 unless the batch axis
        has a fixed length. With `save_to`, the state is saved there after each epoch.
        """
        require_count(0, epochs=epochs)
        samples, losses = Samples(self._inputs, arrays, batch_size), []
        for _ in range(epochs):
            losses.append(self._finish_epoch(samples))
            if save_to is not None:
                self.save(save_to)
        return losses

    def save(self, path: PathLike) -> None:
        """Write all that is needed to resume training. The file is replaced atomically."""
        write_state(path, self._state)

    def restore(self, path: PathLike) -> None:
        """Resume from a saved state. A file that does not fit is an error, and changes nothing."""
        arrays = read_state(path, self._state)
        if negative := [name for name in self._progress if arrays[name] < 0]:
            with located(path):
                raise Error(f"this training state is damaged: {listing(negative)} cannot be negative")
        with self._all_or_nothing():
            for name, variable in self._state.items():
                variable.array = arrays[name]

    def __repr__(self) -> str:
        return f"<trainer for {self._inputs}, at iteration {self.iteration}>"

    def _finish_epoch(self, samples: Samples) -> float:
        first, end = int(self._samples_seen.array), samples.per_epoch
        if first >= end:
            raise Error(f"an interrupted epoch has seen {first} samples, and these data have only {end}")
        # The order follows from two saved numbers, so a resumed run finds it again.
        order = np.random.default_rng([int(self._shuffle_seed.array), self.epoch]).permutation(samples.count)
        total = 0.0
        for start in range(first, end, samples.batch_size):
            stop = min(start + samples.batch_size, end)
            with self._all_or_nothing():
                total += self._step(samples.batch(order[start:stop])) * (stop - start)
                store(self._samples_seen, np.array(stop % end, INT64))
                store(self._epoch, np.array(self.epoch + stop // end, INT64))
        return total / (end - first)

    def _step(self, arrays: Sequence[Any]) -> float:
        iteration, before = self.iteration, [each.array for each in self._state.values()]
        loss = float(self._function(*arrays))
        if not np.isfinite(loss):
            raise _diverged(f"the loss is {loss}", iteration)
        # A finite loss can have an infinite gradient, and by the next step it would be too late.
        if spoilt := [name for (name, x), old in zip(self._state.items(), before, strict=True) if _is_spoilt(x, old)]:
            raise _diverged(f"the step would put NaN or an infinity in {listing(spoilt, limit=3)}", iteration)
        return loss

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo every change if the block fails, or if Ctrl-C lands between two assignments."""
        before = [(each, each.array) for each in self._state.values()]
        try:
            yield
        except BaseException:
            for each, array in before:
                store(each, array)
            raise


def _mean_loss(loss: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Tensor:
    if not callable(loss):
        raise Error(f"the loss must be a function of the inputs, so that it is built in training mode, not {loss!r}")
    losses = loss(*inputs)
    if not isinstance(losses, Tensor) or not is_float(losses.dtype):
        raise Error(f"the loss function must return a floating-point tensor, not {losses!r}")
    if idle := built_by_default(losses):
        raise Error(
            f"the loss reads a tensor that was built before it, with {listing(idle, limit=3)} in inference mode",
            "Call the network inside the loss function; or, if this is meant, under `with nn.inference():`.",
        )
    return mean(cast(losses, working_dtype(losses.dtype)))


def _is_spoilt(variable: Variable, before: Array) -> bool:
    """An element that was infinite already, as in a mask, is no fault."""
    after = variable.array
    if after is before or not is_float(after.dtype) or np.isfinite(after).all():
        return False
    return bool((~np.isfinite(after) & np.isfinite(before)).any())


def _diverged(what: str, iteration: int) -> Diverged:
    return Diverged(
        f"training stopped at iteration {iteration}: {what}",
        "The variables are as they were before this step.",
        "Look for NaN in the data, lower the learning rate, or set the optimiser's `clip_norm`.",
    )
