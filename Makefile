PYTHON ?= python3
VENV ?= .venv
# The version that the shipped models were trained and the results measured with.
TORCH ?= torch==2.13.0

# A sourced ROS 2 supplies rclpy. Without one, community wheels do.
ifeq ($(and $(ROS_DISTRO),$(shell $(PYTHON) -c 'import rclpy; print("yes")' 2>/dev/null)),yes)
  ROS := $(ROS_DISTRO)
  EXTRAS := test,lint
  VENV_FLAGS := --system-site-packages
  # ROS's binaries were built against the system's NumPy, so its major version must stay.
  NUMPY := 'numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__[0])').*'
else
  ROS := wheels
  EXTRAS ?= test,lint,ros
endif
INSTALLED := $(VENV)/.installed-$(ROS)

.PHONY: setup peers test lint demo results

setup: $(INSTALLED)

# What the benchmarks compare against. The tests run each benchmark briefly.
peers: $(VENV)/.installed-peers

# The ROS tests mostly wait, in real time. The others run beside them, and give way.
test: peers
	mkdir -p out
	nice -n 19 $(VENV)/bin/python -m pytest --ignore test/ros > out/tests.log 2>&1 & others=$$!; \
	$(VENV)/bin/python -m pytest test/ros; ros=$$?; \
	wait $$others; others=$$?; cat out/tests.log; exit $$((ros | others))

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

demo: setup
	mkdir -p out
	$(VENV)/bin/ppd demo --out out/demo.gif

# The README's table.
results: setup
	$(VENV)/bin/python -m benchmarks summary

# The pip that comes with Python 3.10 backtracks for many minutes over the peers' dependencies.
$(INSTALLED): setup.py
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv --upgrade-deps $(VENV_FLAGS) $(VENV)
	$(VENV)/bin/pip install '$(TORCH)' $(NUMPY) --editable '.[$(EXTRAS)]'
	touch $@

$(VENV)/.installed-peers: $(INSTALLED)
	$(VENV)/bin/pip install $(NUMPY) --editable '.[benchmarks]'
	touch $@
