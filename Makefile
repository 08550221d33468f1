PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup test lint demo pins

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# One thread each, because the test processes share the cores.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

demo: setup
	$(BIN)/python examples/demo.py

# Record what .venv holds. torch's CUDA libraries are left to torch, as they differ by platform.
pins:
	$(BIN)/python -m pip freeze --exclude-editable \
		| grep -viE '^(nvidia|cuda|triton)' | sed 's/+cpu$$//' > constraints.txt
