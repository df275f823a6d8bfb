PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
INSTALL := $(VENV)/bin/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint benchmark endurance messages

demo: $(VENV)/.demo
	$(VENV)/bin/worldbridge run --config examples/discoveryworld_experiment.yaml \
	  --set env.kwargs.lane=grpc --output-dir runs/demo
	$(VENV)/bin/worldbridge eval --traces runs/demo

test: lint
	scripts/with-tools pytest --numprocesses 3 --dist worksteal $(TESTS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/gdlint godot_addon/godot4 examples/godot
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/python scripts/generate_messages.py --check

benchmark: $(VENV)/.dev
	scripts/with-tools python -m benchmarks

endurance: $(VENV)/.dev
	WORLDBRIDGE_ENDURANCE=1 $(VENV)/bin/pytest --timeout 0 --capture no tests/test_endurance.py \
	  tests/train/test_one_trace.py

messages: $(VENV)/.dev
	$(VENV)/bin/python scripts/generate_messages.py

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) ".[discoveryworld]"
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) ".[dev]"
	touch $@
