"""A random net as text, and what Caffe or OpenCV makes of it."""

import importlib.util
from pathlib import Path

import caffe
import cv2
import numpy as np
from caffe.proto import caffe_pb2
from dice import Dice

RECORDER = Path(__file__).resolve().parents[2] / "frontends" / "caffe" / "recorder" / "caffe_recorder.py"
PROTOTXT, CAFFEMODEL = "deploy.prototxt", "weights.caffemodel"


def text_of(**fields):
    """A dict is a message and a list a repeated field. Text in capitals is an enum's member, and None is left out."""
    parts = []
    for name, given in fields.items():
        for value in [] if given is None else given if isinstance(given, list) else [given]:
            if isinstance(value, dict):
                parts.append(f"{name} {{ {text_of(**value)} }}")
            elif isinstance(value, str) and not isinstance(value, Word) and (name == "type" or not value.isupper()):
                parts.append(f'{name}: "{value}"')
            else:
                parts.append(f"{name}: {str(value).lower() if isinstance(value, bool) else value}")
    return " ".join(parts)


class Word(str):
    """Text without quotes."""


class Case(Dice):
    def __init__(self, seed, hardship):
        super().__init__(seed)
        self.hardship = hardship
        self.lines, self.feeds, self.outputs = [], {}, None
        # The weights that Caffe cannot make, since it lacks their layers; and those that must be positive.
        self.blobs, self.positive = {}, set()
        # "caffe", "opencv", or "recorder" for the layers that the recorder restates for OpenCV.
        self.reference = "caffe"
        # Rewrites the caffemodel's message. The prototxt that Caffe runs, if it is not the one that is saved.
        self.rewrite, self.lines_to_run = None, None
        self.has_gradients, self.fixed, self.stands_alone = True, set(), True
        # Caffe answers these by aborting or by reading stray memory.
        hardship.avoid("empty", "stray")

    def number(self, low, high):
        return round(float(self.random.uniform(low, high)), 3)

    def maybe(self, value, share=0.5):
        return value if self.chance(share) else None

    def shape(self, rank, low=1, high=5):
        return [self.integer(low, high) for _ in range(rank)]

    def axis(self, rank, lowest=0):
        return self.integer(lowest, rank - 1) - self.pick(0, 0, rank)

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, shape, values=None, is_setting=False):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.normal(*shape) if values is None else np.reshape(values, shape).astype(np.float32)
        if is_setting:
            self.hardship.mark_setting(name)
            self.fixed.add(name)
        self.lines.append(
            text_of(layer={"name": name, "type": "Input", "top": name, "input_param": {"shape": {"dim": shape}}})
        )
        return name

    def layer(self, type, bottoms, tops=1, in_place=False, blobs=(), **fields):
        name, bottoms = f"{type.lower()}{len(self.lines)}", [bottoms] if isinstance(bottoms, str) else list(bottoms)
        made = bottoms[:1] if in_place else [name + f"_{place}" * (place > 0) for place in range(tops)]
        self.lines.append(text_of(layer=dict(name=name, type=type, bottom=bottoms, top=made, **fields)))
        if blobs:
            self.blobs[name] = blobs
        if type == "BatchNorm":
            self.positive.add(name)
        return made[0] if tops == 1 else made

    def write(self, folder, with_gradients):
        prototxt, caffemodel = folder / PROTOTXT, folder / CAFFEMODEL
        prototxt.write_text("\n".join(self.lines_to_run or self.lines) + "\n")
        saved = self._trained(prototxt, caffemodel) if self.reference == "caffe" else self._stored()
        caffemodel.write_bytes((self.rewrite(saved) if self.rewrite else saved).SerializeToString())
        if len(self.feeds) > 1:  # They would seldom fit each other still.
            self.hardship.avoid("misfit")
        run = getattr(self, "_in_" + self.reference)
        feeds, results = self.hardship.run(lambda feeds: run(prototxt, caffemodel, feeds), self.feeds, cv2.error)
        np.savez(folder / "inputs.npz", **feeds)
        np.savez(folder / "expected.npz", **results)
        if with_gradients and self.has_gradients and self.reference == "caffe":
            self._write_gradients(folder, list(results))
        prototxt.write_text("\n".join(self.lines) + "\n")
        files = [{"model": PROTOTXT, "weights": CAFFEMODEL}, {"model": PROTOTXT}]
        files = self.pick(*files, *[{"model": CAFFEMODEL}] * (self.reference == "caffe" and self.stands_alone))
        if files["model"] == CAFFEMODEL:
            prototxt.unlink()
        return dict(files, covers=" ".join(self.lines), outputs=self.outputs)

    def _trained(self, prototxt, caffemodel):
        net = caffe.Net(str(prototxt), caffe.TEST)
        for name, blobs in net.params.items():
            for blob in blobs:
                values = self.normal(*blob.data.shape) / np.sqrt(np.prod(blob.data.shape[1:]))
                blob.data[...] = np.abs(values) + 0.2 if name in self.positive else values
        net.save(str(caffemodel))
        return caffe_pb2.NetParameter.FromString(caffemodel.read_bytes())

    def _stored(self):
        net = caffe_pb2.NetParameter(layer=[caffe_pb2.LayerParameter(name="unused", type="Input")])
        for name, arrays in self.blobs.items():
            net.layer.add(name=name, type="Layer", blobs=[caffe.io.array_to_blobproto(array) for array in arrays])
        return net

    def _in_caffe(self, prototxt, caffemodel, feeds):
        net = caffe.Net(str(prototxt), caffe.TEST, weights=str(caffemodel))
        for name, array in feeds.items():
            net.blobs[name].reshape(*array.shape)
            net.blobs[name].data[...] = array
        net._forward(0, len(net.layers) - 1)
        return {name: np.array(net.blobs[name].data) for name in self.outputs or net.outputs if name not in feeds}

    def _in_opencv(self, prototxt, caffemodel, feeds):
        net = cv2.dnn.readNetFromCaffe(str(prototxt), str(caffemodel))
        for name, array in feeds.items():
            net.setInput(array, name)
        return {net.getLayerNames()[-1]: net.forward()}

    def _in_recorder(self, prototxt, caffemodel, feeds):
        spec = importlib.util.spec_from_file_location("caffe_recorder", str(RECORDER))
        recorder = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(recorder)
        recorded = recorder.record([str(prototxt), str(caffemodel)], [feeds], None, False)
        return {key[len("output/") :]: array for key, array in recorded if key.startswith("output/")}

    def _write_gradients(self, folder, outputs):
        lines, self.lines = self.lines, ["force_backward: true", *self.lines]
        sums = [
            self.layer("Reduction", self.layer("Sigmoid", y), reduction_param={"operation": "SUMSQ"}) for y in outputs
        ]
        self.lines.append(
            text_of(layer={"name": "cost", "type": "Eltwise", "bottom": sums * 2, "top": "cost", "loss_weight": 1})
        )
        (folder / "cost.prototxt").write_text("\n".join(self.lines))
        self.lines = lines
        net = caffe.Net(str(folder / "cost.prototxt"), caffe.TEST, weights=str(folder / CAFFEMODEL))
        for name, array in self.feeds.items():
            net.blobs[name].data[...] = array
        net._forward(0, len(net.layers) - 1)
        net._backward(len(net.layers) - 1, 0)
        gradients = {name: net.blobs[name].diff for name in self.feeds if name not in self.fixed}
        for name in net.params.keys() - self.positive:
            gradients.update({f"{name}/{place}": blob.diff for place, blob in enumerate(net.params[name])})
        np.savez(folder / "gradients.npz", **gradients)
