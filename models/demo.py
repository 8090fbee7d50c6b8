"""Run the bundled models, and compare each with what its own framework recorded."""

import sys
from pathlib import Path

import ngimport

HERE = Path(__file__).parent
MODELS = {
    "onnx": HERE / "onnx/digits.onnx",
    "tensorflow": HERE / "tensorflow/digits",
    "keras": HERE / "keras/digits.keras",
    "tflite": HERE / "tflite/digits.tflite",
    "caffe2": HERE / "caffe2/predict_net.pb",
    "caffe": HERE / "caffe/deploy.prototxt",
    "cntk": HERE / "cntk/digits.model",
}
ROW = "{:<30} {:<24} {:<10} {:>13}  {}"


def main() -> int:
    print(ROW.format("model", "recorded by", "output", "max abs error", "verdict"))
    passed = True
    for framework, model in MODELS.items():
        report = ngimport.compare(model, against=model.with_name("recording.npz"))
        (output,) = report.outputs.values()
        verdict = "match" if report.passed else f"MISMATCH: {output.problem}"
        error = "-" if output.max_absolute_error is None else f"{output.max_absolute_error:.1e}"
        name = f"models/{framework}/{model.name}"
        print(ROW.format(name, str(report.framework), str(list(output.shape)), error, verdict))
        passed &= report.passed
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
