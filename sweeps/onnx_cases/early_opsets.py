"""The operators that onnxruntime still runs below opset 7, and the experimental ones that ONNX dropped."""


def experimental_elementwise(case):
    case.opset = case.between(1, 9)
    op = case.pick("Affine", "ScaledTanh", "ParametricSoftplus", "Scale")
    settings = {"scale": case.maybe(1.5)} if op == "Scale" else {"alpha": 0.7, "beta": case.pick(-1.5, 0.4)}
    case.node(f"ai.onnx.{op}", case.data(case.shape()), **settings)


def experimental_images(case):
    case.opset = case.between(1, 8)
    shape = [*case.integers(2, 1, 3), *case.integers(2, 4, 7)]
    op, settings = case.pick(
        ("ImageScaler", {"scale": case.maybe(0.5), "bias": case.values(shape[1:2]).tolist()}),
        ("Crop", {"border": case.integers(4, 0, 2), "scale": case.maybe(case.integers(2, 1, 4))}),
        ("MeanVarianceNormalization", {"across_channels": case.flag(), "normalize_variance": case.flag()}),
    )
    case.node(f"ai.onnx.{op}", case.data(shape), **settings)


def dynamic_slice(case):
    case.opset = 9
    shape = case.shape()
    axes = case.axes(len(shape), case.between(1, len(shape)))
    bounds = (case.setting(case.integers(len(axes), -6, 6)) for _ in range(2))
    case.node("ai.onnx.DynamicSlice", case.data(shape), *bounds, case.setting(axes))


FAMILIES = [experimental_elementwise, experimental_images, dynamic_slice]
