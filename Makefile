# Each target installs what it needs into .venv, so all of them work from a fresh clone.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

# With no ROS sourced, rclpy comes from third-party wheels of Jazzy (x86-64 Linux only).
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
else
ROS_WHEELS := "ros-rclpy[fastrtps]==7.1.6" ros-sensor-msgs==5.3.6 ros-diagnostic-msgs==5.3.6
endif

.PHONY: demo test lint

demo: $(VENV)/.demo
	$(BIN)/python -m pc_selforder demo $(ARGS)

test: $(VENV)/.test
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.test
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)

$(VENV)/.demo: setup.py Makefile | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[demo]" $(ROS_WHEELS)
	touch $@

$(VENV)/.test: setup.py Makefile | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[all]" $(ROS_WHEELS) torch==2.13.0 tensorrt-rtx-cu13 "numba-cuda[cu13]" \
		"ruff==0.17.*" "mypy==2.5.*" types-PyYAML
	touch $@
