# Each command makes its own virtual environment, with the Python that .python-version names, or with `PYTHON=python3.15`.
PYTHON ?= python$(shell cat .python-version)
EXTRA ?= test
WORKERS ?= 2
TAG := $(shell $(PYTHON) -c "import sys; print('%d.%d' % sys.version_info[:2])")
DEMO := .venv-demo-$(TAG)
TEST := .venv-test-$(TAG)

# Only the modules that are used get compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest

demo: $(DEMO)/ready
	$(DEMO)/bin/python examples/demo.py

test: lint pytest

lint: $(TEST)/ready
	$(TEST)/bin/ruff check .
	$(TEST)/bin/ruff format --check .
	$(TEST)/bin/mypy

pytest: $(TEST)/ready
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(TEST)/bin/python -m pytest -q -n $(WORKERS) --dist worksteal $(ARGS)

$(DEMO)/ready: WANTED = .
$(TEST)/ready: WANTED = '.[$(EXTRA)]'
$(DEMO)/ready $(TEST)/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile uv
	$(@D)/bin/uv pip install --quiet --python $(@D) -e $(WANTED)
	touch $@
