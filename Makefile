PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KERNEL_SOURCES := setup.py $(wildcard ngcore/kernels/*.pyx ngcore/kernels/*.px[di] ngcore/kernels/csrc/*)

# `make sweep` installs the real frameworks with `ngimport env create`, and tries COUNT configurations in each.
SWEEPS ?= onnx tensorflow tensorflow1 keras keras2 keras1 tflite caffe2 caffe cntk
GRADIENT_SWEEPS ?= $(filter tensorflow% cntk,$(SWEEPS))
COUNT ?= 500
SEED ?= 0

export PATH := $(abspath $(BIN)):$(PATH)
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-clients lint docs sweep install clients

demo: install
	$(BIN)/python models/demo.py

test: install
	$(BIN)/pytest -q -n auto

test-clients: clients
	REQUIRE_CLIENTS=1 $(BIN)/pytest -q tests/ngimport/serving/test_clients.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint ngcore/kernels
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/list_operators.py > docs/operators.md

sweep: $(SWEEPS:%=sweep-%) $(GRADIENT_SWEEPS:%=gradients-%)

sweep-%: install
	$(BIN)/python sweeps/run.py $* --count $(COUNT) --seed $(SEED)

gradients-%: install
	$(BIN)/python sweeps/run.py $* --gradients --count $(COUNT) --seed $(SEED)

install: $(VENV)/installed

# pip reads dependency groups since 25.1, and only warns if one displaces what another package needs.
clients: install
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group clients
	$(BIN)/python -m pip check
	$(BIN)/python tests/ngimport/serving/piper_voice.py

$(VENV)/installed: pyproject.toml $(KERNEL_SOURCES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q ngcore frontends ngimport  # as pip does for an install that is not editable
	touch $@
