# Each target builds the virtual environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
IN_BROWSERS := viz/page viz/notebook viz/lab webassembly

.PHONY: demo test lint soak bench tour platforms clean

demo: .venv/has-base
	$(BIN)/microbp demo -o out

# The second run leaves out the engine's shortcuts, so that the core that students read is tested.
# What a browser or a notebook shows does not depend on them, so those tests run once.
test: .venv/has-dev
	$(BIN)/pytest -q -n auto
	MICROBP_SHORTCUTS=0 $(BIN)/pytest -q -n auto $(addprefix --ignore tests/,$(IN_BROWSERS))

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The long run: 100,000 random graphs, and a comparison with PyTorch.
soak: .venv/has-dev .venv/has-reference
	$(BIN)/python tests/soak.py

bench: .venv/has-bench
	$(BIN)/python -m benchmarks

# Stores today's outputs in examples/tour.ipynb. A test fails until they are current.
tour: .venv/has-dev
	$(BIN)/python tests/tour.py

# Other machines, versions and browsers, or some of them: make platforms ONLY="windows lowest".
platforms:
	$(PYTHON) platforms/run.py $(ONLY)

clean:
	rm -rf .venv .platforms out build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
