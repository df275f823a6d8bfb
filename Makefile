PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
INSTALL := $(VENV)/bin/pip install --quiet --constraint constraints.txt --editable
LOWEST := $(CURDIR)/.tools/lowest
QUICK_TESTS := tests/protocol tests/server tests/transport/test_frames.py \
  tests/transport/test_proxies.py tests/client/test_env.py tests/client/test_vector.py \
  tests/transport/test_compression.py \
  tests/client/test_parallel.py tests/client/test_bad_servers.py tests/cli/test_serve.py \
  tests/cli/test_eval.py tests/evaluate/test_traces.py tests/train/test_config.py \
  tests/train/test_runner.py tests/world/test_loading.py \
  tests/servers/godot/test_data.py::test_a_proto_as_windows_saves_it_gives_the_same_script

.PHONY: demo test test-lowest lint benchmark endurance messages

demo: $(VENV)/.demo
	$(VENV)/bin/worldbridge run --config examples/discoveryworld_experiment.yaml \
	  --set env.kwargs.lane=grpc --output-dir runs/demo
	$(VENV)/bin/worldbridge eval --traces runs/demo

test: lint
	scripts/with-tools pytest --numprocesses 3 --dist worksteal $(TESTS)

# The tests that are left out need the `learn` extra, and so torch.
test-lowest: $(VENV)/.dev
	$(VENV)/bin/uv venv --quiet --clear --python $(VENV)/bin/python $(LOWEST)
	$(VENV)/bin/uv pip install --quiet --python $(LOWEST) --constraint constraints.txt \
	  hypothesis pygame pytest pytest-timeout pytest-xdist
	$(VENV)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
	  --compile-bytecode --editable ".[godot,multiagent]"
	$(LOWEST)/bin/pytest --numprocesses 2 --dist worksteal $(QUICK_TESTS) \
	  -k "not test_tensorboard_gets_each_window and not test_on_operations_every_row"

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/gdlint godot_addon/godot4 examples/godot
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/python scripts/generate_messages.py --check

benchmark: $(VENV)/.dev .tools/pufferlib
	scripts/with-tools python -m benchmarks $(BENCHMARKS)

endurance: $(VENV)/.dev
	WORLDBRIDGE_ENDURANCE=1 $(VENV)/bin/pytest --timeout 0 --capture no tests/test_endurance.py \
	  tests/train/test_one_trace.py

messages: $(VENV)/.dev
	$(VENV)/bin/python scripts/generate_messages.py

# Apart from the environment, and without its dependencies: it asks for an old NumPy and Gymnasium.
.tools/pufferlib: | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --no-deps --target $@ pufferlib-core==3.0.23

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) ".[discoveryworld]"
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) ".[dev]"
	touch $@
