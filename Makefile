# Every target sets up what it needs in .venv, with the Python of .python-version. To choose another interpreter of
# version 3.12 to 3.14, remove .venv and run `make PYTHON=python3.12 ...`.

WORKERS ?= 2
BIN := .venv/bin
INTERFACES := $(shell find interfaces -type f)
COMMIT := $(shell git rev-parse HEAD 2>/dev/null)
PYTEST := -m pytest --numprocesses $(WORKERS) --dist worksteal
# The Python of Jazzy and Kilted robots, and the newest one, for which the ROS wheels and Pinocchio have no build.
ROBOT_PYTHON_VERSION := 3.12
LATEST_PYTHON_VERSION := 3.15

.PHONY: setup demo test test-fast lint docs bench weights builtin setup-installs test-colcon test-pip test-kilted

setup: .venv/.package .venv/.ros

demo: setup
	@tools/require.sh $(BIN)/python egl
	$(BIN)/flow-recognition demo

test: setup
	@tools/require.sh $(BIN)/python egl
	$(BIN)/python $(PYTEST)

test-fast: setup
	$(BIN)/python $(PYTEST) --ignore test/ros -m 'not (ros or slow or data)'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.package
	$(BIN)/python -m tools.reference_pages

bench: setup
	$(BIN)/python -m benchmarks

# Every shipped weight file, from scratch. A scorer learns from the masks of the segmenters, so the order matters.
weights: builtin
	$(BIN)/python -m tools.segmenter
	$(BIN)/python -m tools.judge

builtin: setup
	$(BIN)/pip install --quiet torch
	$(BIN)/python -m tools.builtin

# The other ways to install, each in an environment of its own.
setup-installs: .venv/robot/.ready .venv/pip/.$(COMMIT)

test-colcon: .venv/robot/.ready
	tools/check_colcon.sh .venv/robot

test-pip: .venv/pip/.$(COMMIT)
	tools/check_pip.sh .venv/pip

test-kilted: .venv/kilted/.ready
	.venv/kilted/bin/python $(PYTEST) -m ros

.venv/.python: .python-version
	@python=$(or $(PYTHON),$$(tools/find_python.sh $$(cat .python-version))) && \
	  tools/require.sh "$$python" python venv && \
	  echo "Creating .venv with $$python" && "$$python" -m venv --clear .venv
	@touch $@

.venv/.package: setup.py requirements/lint.txt .venv/.python
	$(BIN)/pip install --quiet --editable '.[arm,dask,sim,test]' --requirement requirements/lint.txt
	@touch $@

.venv/.ros: tools/install_ros.sh requirements/ros.txt $(INTERFACES) .venv/.python | .venv/.package
	@tools/install_ros.sh $(BIN)/python
	@touch $@

# A Jazzy robot: first what apt provides, then the manual's pip step with pip's resolver. The dry run resolves the same
# step for Lyrical's Python.
.venv/robot/.ready: requirements/jazzy-apt.txt requirements/robot.txt requirements/ros.txt $(INTERFACES) .venv/.python
	python=$$(tools/find_python.sh $(ROBOT_PYTHON_VERSION)) && "$$python" -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --requirement requirements/jazzy-apt.txt
	@tools/install_ros.sh $(@D)/bin/python
	$(@D)/bin/pip install --quiet --no-warn-conflicts --requirement requirements/robot.txt charset-normalizer mujoco trimesh
	$(BIN)/pip install --quiet --dry-run --only-binary :all: --requirement requirements/robot.txt
	@touch $@

# One set of dependencies, and the package twice: from the git URL, and in $(@D)/wheel from a wheel.
.venv/pip/.$(COMMIT): .venv/.python
	python=$$(tools/find_python.sh $(LATEST_PYTHON_VERSION)) && "$$python" -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet 'git+file://$(CURDIR)@$(COMMIT)'
	git clone --quiet . $(@D)/source
	$(@D)/bin/pip wheel --quiet --no-deps --wheel-dir $(@D) $(@D)/source
	$(@D)/bin/pip install --quiet --no-deps --target $(@D)/wheel $(@D)/flow_recognition-*.whl
	@touch $@

.venv/kilted/.ready: setup.py tools/install_ros.sh requirements/ros-kilted.txt $(INTERFACES) .venv/.python
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --editable '.[arm,dask,sim,test]'
	@tools/install_ros.sh $(@D)/bin/python kilted
	@touch $@
