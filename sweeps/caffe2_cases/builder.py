"""One case: random draws, the two nets, and the files that they are written to."""

from contextlib import contextmanager

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from caffe2.python.predictor import predictor_exporter
from google.protobuf import text_format

FILLS = {
    "float32": "GivenTensorFill",
    "float64": "GivenTensorDoubleFill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "bool": "GivenTensorBoolFill",
}
# Real files carry arguments that their operator never reads. Where it does read one of these, both must agree.
STRAY_ARGUMENTS = {
    "use_cudnn": 1,
    "exhaustive_search": 0,
    "shared_buffer": 1,
    "float16_compute": 1,
    "order": "NCHW",
    "axis": 1,
    "alpha": 0.3,
    "beta": 0.6,
    "scale": 1.5,
    "epsilon": 0.1,
    "eps": 0.1,
    "keepdims": 0,
    "is_test": 1,
    "average": 1,
    "value": 2.0,
    "dilation_h": 2,
    "pad_l": 1,
    "activation": "Relu",
}


class Case:
    def __init__(self, seed, hardship):
        self.random, self.hardship = np.random.RandomState(seed), hardship
        self.predict, self.init = caffe2_pb2.NetDef(name="predict"), caffe2_pb2.NetDef(name="init")
        self.feeds, self.outputs, self.notes = {}, [], []
        self._names = 0

    def integer(self, low, high):
        """Both ends included."""
        return int(self.random.randint(low, high + 1))

    def integers(self, low, high, count):
        return [self.integer(low, high) for _ in range(count)]

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def chance(self, probability=0.5):
        return bool(self.random.uniform() < probability)

    def some(self, **arguments):
        """Each of the arguments, or else its default."""
        return {name: value for name, value in arguments.items() if self.chance()}

    def shape(self, least_rank=1, most_rank=4):
        return self.integers(1, 4, self.integer(least_rank, most_rank))

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def normal(self, shape):
        return np.asarray(self.random.standard_normal(shape), np.float32)

    def positive(self, shape):
        return np.asarray(self.random.uniform(0.1, 0.9, shape), np.float32)

    def input(self, array):
        name = self._fresh("input")
        self.feeds[name] = array
        if array.dtype.kind == "i":
            self.hardship.mark_setting(name)
        self.notes.append(f"{name}: {array.dtype}{list(array.shape)}")
        return name

    def data(self, shape):
        return self.input(self.normal(shape))

    def constant(self, array):
        return self.fill(FILLS[array.dtype.name], array, array.ravel().tolist())

    def fill(self, kind, array, values, **arguments):
        name = self._fresh("weight")
        self.init.op.append(core.CreateOperator(kind, [], name, shape=array.shape, values=values, **arguments))
        self.notes.append(f"{name}: {values if array.dtype.kind == 'i' else list(array.shape)}")
        return name

    def weight(self, shape):
        return self.constant(self.normal(shape))

    def operand(self, array):
        """Fed or stored."""
        if not (self.chance() or self.hardship.changes_indices):
            return self.constant(array)
        name = self.input(array)
        self.hardship.mark_setting(name)
        return name

    def step(self, kind, inputs, outputs=1, **arguments):
        """Add an operator. `outputs` is a count or the blobs' names."""
        if self.chance(0.3):
            stray = self.choice(*STRAY_ARGUMENTS)
            arguments.setdefault(stray, STRAY_ARGUMENTS[stray])
        names = [self._fresh("blob") for _ in range(outputs)] if isinstance(outputs, int) else outputs
        self.predict.op.append(core.CreateOperator(kind, inputs, names, **arguments))
        shown = {name: getattr(value, "name", value) for name, value in arguments.items()}
        self.notes.append(f"{kind}({', '.join(inputs)}, {shown}) -> {', '.join(names)}")
        return names

    def result(self, kind, inputs, outputs=1, **arguments):
        """Add an operator whose outputs are the net's."""
        names = self.step(kind, inputs, outputs, **arguments)
        self.outputs += names
        return names

    @contextmanager
    def subnet(self):
        """Inside, operators go to a net of their own."""
        outer, self.predict = self.predict, caffe2_pb2.NetDef(name=self._fresh("net"))
        self.notes.append(self.predict.name + " {")
        yield self.predict
        self.notes.append("}")
        self.predict = outer

    def evaluate(self, net, blob):
        """What a net of `subnet` makes of the feeds so far."""
        self._prepare_workspace(self.feeds)
        workspace.RunNetOnce(net)
        return workspace.FetchBlob(blob)

    def _keep_one_operator(self):
        """And those, and the feeds, that it needs. What a subnet reads is not listed, so such a net stays whole."""
        if any(argument.name.endswith("net") for op in self.predict.op for argument in op.arg):
            return
        chosen = self.choice(*self.outputs)
        together = [op.output for op in self.predict.op if chosen in op.output][-1:]
        self.outputs = [name for name in self.outputs if any(name in names for names in together)]
        needed, kept = set(self.outputs), []
        for op in reversed(self.predict.op):
            if needed.intersection(op.output):
                needed = needed.difference(op.output).union(op.input)
                kept.insert(0, op)
        self.predict = caffe2_pb2.NetDef(name=self.predict.name, op=kept)
        self.feeds = {name: array for name, array in self.feeds.items() if name in needed}
        if not self.feeds:
            raise RuntimeError("it needs no input")
        self.notes.append(f"only {chosen} is kept")

    def write(self, folder):
        if self.hardship.may_raise:
            self._keep_one_operator()
        weights = [blob for op in self.init.op for blob in op.output]
        self.predict.external_input.extend(self.random.permutation([*self.feeds, *weights]).tolist())
        self.predict.external_output.extend(self.outputs)
        feeds, expected = self.hardship.run(self._compute, self.feeds, RuntimeError)
        files = self._write_minidb(folder, weights) if self.chance(0.15) else self._write_nets(folder)
        np.savez(folder / "inputs.npz", **feeds)
        np.savez(folder / "expected.npz", **expected)
        return {**files, "covers": "; ".join(self.notes)}

    def _compute(self, feeds):
        workspace.ResetWorkspace()
        self._prepare_workspace(feeds)
        workspace.RunNetOnce(self.predict)
        results = {name: workspace.FetchBlob(name) for name in self.outputs}
        if not all(isinstance(result, np.ndarray) for result in results.values()):
            raise RuntimeError("a result is left unwritten")
        return results

    def _prepare_workspace(self, feeds):
        workspace.RunNetOnce(self.init)
        for name, array in feeds.items():
            workspace.FeedBlob(name, array)

    def _write_minidb(self, folder, weights):
        self._compute(self.feeds)  # the exporter wants the outputs' shapes
        self._prepare_workspace(self.feeds)  # the run may have overwritten weights
        meta = predictor_exporter.PredictorExportMeta(
            self.predict, weights, list(self.feeds), [name for name in self.outputs if name not in weights]
        )
        predictor_exporter.save_to_db("minidb", str(folder / "model.minidb"), meta)
        return {"model": "model.minidb", "outputs": self.outputs}

    def _write_nets(self, folder):
        names = []
        for net in (self.predict, self.init) if self.init.op else (self.predict,):
            as_text = self.chance(0.3)
            names.append(net.name + (".pbtxt" if as_text else ".pb"))
            data = text_format.MessageToString(net).encode() if as_text else net.SerializeToString()
            (folder / names[-1]).write_bytes(data)
        # In either order, or with the init net left to be found.
        return dict(zip(("model", "weights"), self.choice(names, names[::-1], names[:1])))

    def _fresh(self, stem):
        self._names += 1
        return f"{stem}{self._names}"
