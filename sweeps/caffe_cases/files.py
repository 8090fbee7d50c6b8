"""The older syntaxes, training nets, and the ways in which a caffemodel may hold or lack its weights."""

from builder import Word, text_of
from caffe.proto import caffe_pb2
from google.protobuf import text_format


def _with_old_shapes(blobs):
    for blob in blobs:
        blob.num, blob.channels, blob.height, blob.width = [1, 1, 1, 1, *blob.shape.dim][-4:]
        blob.ClearField("shape")


def _in_old_syntax(case, layers):
    """Both files: the caffemodel is the prototxt's message, with the weights that Caffe has saved."""
    shape = [case.integer(1, 2), 4, *case.shape(2, 8, 12)]
    case.feeds["data"] = case.normal(*shape)
    case.lines = [text_of(input="data", input_dim=shape), *(text_of(layers=layer) for layer in layers)]
    case.has_gradients = False
    case.hardship.avoid("nan", "infinity", "overflow")

    def rewrite(saved):
        net, blobs = (
            text_format.Parse(" ".join(case.lines), caffe_pb2.NetParameter()),
            {x.name: x.blobs for x in saved.layer},
        )
        for layer in (each.layer if each.HasField("layer") else each for each in net.layers):
            layer.blobs.extend(blobs.get(layer.name, []))
            _with_old_shapes(layer.blobs)
        return net

    case.rewrite = rewrite


def version_1(case):
    def layer(name, type, bottom, top=None, **fields):
        return dict(name=name, type=Word(type), bottom=bottom, top=top or name, **fields)

    convolution = {
        "num_output": 6,
        "kernel_size": case.integer(1, 3),
        "group": case.integer(1, 2),
        "pad": case.integer(0, 1),
    }
    layers = [
        layer("conv", "CONVOLUTION", "data", convolution_param=convolution, blobs_lr=[1, 2]),
        layer("act", case.pick("RELU", "TANH", "SIGMOID", "BNLL", "EXP", "POWER", "DROPOUT"), "conv", "conv"),
        layer("norm", case.pick("LRN", "MVN", "ABSVAL", "SOFTMAX"), "conv"),
        layer(
            "pool", "POOLING", "norm", pooling_param={"pool": case.pick("MAX", "AVE"), "kernel_size": 3, "stride": 2}
        ),
        layer("slice", "SLICE", "pool", ["a", "b"], slice_param={"slice_dim": 1}),
        layer("left", "INNER_PRODUCT", "a", param=["w", "b"], inner_product_param={"num_output": 5}),
        layer("right", "INNER_PRODUCT", "b", param=case.maybe(["w", "b"]), inner_product_param={"num_output": 5}),
        layer("joined", case.pick("ELTWISE", "CONCAT"), ["left", "right"]),
    ]
    _in_old_syntax(case, layers)


def version_0(case):
    def layer(name, type, bottom, top=None, **fields):
        return {"layer": dict(name=name, type=type, **fields), "bottom": bottom, "top": top or name}

    layers = [
        layer("padded", "padding", "data", pad=case.integer(0, 2)),
        layer("conv", "conv", "padded", num_output=6, kernelsize=3, stride=case.maybe(2), biasterm=case.maybe(False)),
        layer("act", case.pick("relu", "tanh", "sigmoid", "bnll", "dropout"), "conv", "conv"),
        layer("norm", "lrn", "conv", local_size=3, alpha=case.number(0, 1), k=case.maybe(2)),
        layer("pool", "pool", "norm", kernelsize=2, stride=2, pool=case.pick(None, "AVE")),
        layer("flat", "flatten", "pool"),
        layer("ip", "innerproduct", "flat", num_output=4),
        layer("prob", "softmax", "ip"),
    ]
    _in_old_syntax(case, layers)


def training_net(case):
    """Caffe runs it with inputs in place of the data layers, whose databases do not exist."""
    case.hardship.avoid("nan", "infinity", "overflow", "misfit")
    case.has_gradients = case.stands_alone = False
    count, side = case.integer(2, 4), case.integer(5, 8)
    x, labels = case.input([count, 3, side, side]), case.input([count], case.random.randint(4, size=count), True)
    x = case.layer("Convolution", x, convolution_param={"num_output": 3, "kernel_size": 3})
    x = case.layer("InnerProduct", case.layer("Dropout", x, in_place=True), inner_product_param={"num_output": 4})
    case.layer("Accuracy", [x, labels], include={"phase": "TEST"})
    case.layer("SoftmaxWithLoss", [x, labels])
    source = case.pick(
        {
            "type": "Data",
            "data_param": {"source": "db", "batch_size": 64},
            "transform_param": {"crop_size": case.maybe(side)},
        },
        {"type": "ImageData", "image_data_param": {"source": "list", "new_height": side, "new_width": side}},
        {"type": "HDF5Data", "hdf5_data_param": {"source": "list", "batch_size": 8}},
        {"type": "MemoryData", "memory_data_param": {"batch_size": 8, "channels": 3, "height": side, "width": side}},
    )
    phases = case.pick([None], ["TRAIN"], ["TRAIN", "TEST"])
    readers = [
        text_of(layer=dict(source, name="data", top=list(case.feeds), include={"phase": each})) for each in phases
    ]
    case.lines_to_run, case.lines = case.lines, readers + case.lines[2:]


def stored_weights(case):
    x = case.layer("InnerProduct", case.input(case.shape(3)), inner_product_param={"num_output": case.integer(1, 4)})
    case.layer("PReLU", x, prelu_param={"channel_shared": case.chance()})
    case.has_gradients = False

    def rewrite(net):
        for blob in (blob for layer in net.layer for blob in layer.blobs):
            if case.chance():
                blob.double_data[:] = blob.data
                blob.ClearField("data")
            if case.chance():
                _with_old_shapes([blob])
        return net

    case.rewrite = rewrite


def filled_weights(case):
    """The layers after the first are not in the caffemodel."""
    case.hardship.avoid("infinity")
    case.has_gradients = case.stands_alone = False
    x = first = case.layer(
        "Convolution", case.input([1, 2, 4, 5]), convolution_param={"num_output": 2, "kernel_size": 1}
    )
    settings = {
        "num_output": 2,
        "group": 2,
        "kernel_size": case.integer(2, 6),
        "stride": 2,
        "weight_filler": {"type": "bilinear"},
    }
    x = case.layer("Deconvolution", x, convolution_param=dict(settings, bias_filler=case.maybe({"value": 0.5})))
    x = case.layer("Scale", x, scale_param={"filler": case.maybe({"value": 3}), "bias_term": case.chance()})
    case.layer("PReLU", x, prelu_param={"filler": case.maybe({"type": "constant", "value": -2})})
    case.rewrite = lambda net: caffe_pb2.NetParameter(layer=[layer for layer in net.layer if layer.name == first])


FAMILIES = [version_1, version_0, training_net, stored_weights, filled_weights]
