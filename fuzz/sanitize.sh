#!/usr/bin/env bash
# Builds the kernels with AddressSanitizer and UBSan in a copy of the project, and runs their property tests and some
# mutants there. It needs gcc on Linux. Any arguments go to `fuzz.mutate`.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$copy"
cd "$copy"

flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
NGIMPORT_KERNELS=required CFLAGS=$flags LDFLAGS=$flags "$python" setup.py --quiet build_ext --inplace

# Python is not built with the sanitizer, whose runtime must come first. It never frees everything, either.
export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
"$python" -c "import ngcore.kernels._native as built; assert built.__file__.startswith('$copy')"
"$python" -m pytest -q --capture=sys tests/ngcore/kernels tests/ngcore/runtime tests/ngcore/passes
# Not Keras: the process that reads HDF5 has a memory limit, which the sanitizer's shadow memory exceeds.
"$python" -m fuzz.mutate --only={onnx,tensorflow,tflite,caffe,caffe2,cntk} "$@"
