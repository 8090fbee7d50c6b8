"""Run the bundled models, and compare each with what its own framework recorded."""

import sys
from pathlib import Path

import ngimport

HERE = Path(__file__).parent
MODELS = [
    "onnx/digits.onnx",
    "tensorflow/digits",
    "keras/digits.keras",
    "tflite/digits.tflite",
    "caffe2/predict_net.pb",
    "caffe/deploy.prototxt",
    "cntk/digits.model",
]
ROW = "{:<30} {:<24} {:<10} {:>13}  {}"


def main() -> int:
    print(ROW.format("model", "recorded by", "output", "max abs error", "verdict"))
    passed = True
    for model in MODELS:
        report = ngimport.compare(HERE / model, against=(HERE / model).parent / "recording.npz")
        (output,) = report.outputs.values()
        verdict = "match" if report.passed else f"MISMATCH: {output.problem}"
        error = "-" if output.max_absolute_error is None else f"{output.max_absolute_error:.1e}"
        print(ROW.format(f"models/{model}", str(report.framework), str(list(output.shape)), error, verdict))
        passed &= report.passed
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
