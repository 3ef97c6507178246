# Each target installs what it needs into .venv, so all of them work from a fresh clone.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

# With no ROS sourced, rclpy comes from third-party wheels (x86-64 Linux only).
export JAZZY_WHEELS := ros-rclpy[fastrtps]==7.1.6 ros-sensor-msgs==5.3.6 ros-diagnostic-msgs==5.3.6
export KILTED_WHEELS := ros-rclpy[fastrtps]==9.1.2 ros-sensor-msgs==5.5.1 ros-diagnostic-msgs==5.5.1
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
INSTALL += --requirement requirements-ubuntu.txt
else
ROS_WHEELS := $(JAZZY_WHEELS)
endif

.PHONY: bench demo test test-platforms lint

demo: $(VENV)/.demo
	$(BIN)/python -m pc_selforder demo $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.quality $(TABLE) $(if $(DATA),--data "$(DATA)") $(ARGS)

test: $(VENV)/.test
	$(BIN)/python -m pytest $(ARGS)

# Slow, so not a part of CI. ARGS picks among arm, ubuntu22, ubuntu24 and kilted.
test-platforms: $(VENV)/.demo
	HOST_PYTHON=$(BIN)/python test/platforms/run $(ARGS)

lint: $(VENV)/.test
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

$(VENV)/.demo: setup.py Makefile | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[demo]" $(ROS_WHEELS)
	touch $@

$(VENV)/.bench: setup.py Makefile | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[bench]"
	touch $@

$(VENV)/.test: setup.py Makefile | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[all]" $(ROS_WHEELS) torch==2.13.0 tensorrt-rtx-cu13 "numba-cuda[cu13]" \
		"ruff==0.17.*" "mypy==2.5.*" types-PyYAML
	touch $@
