VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN = .venv/bin
PIP ?= $(BIN)/python -m pip
# Two files at a time. A numerical library's threads would spin while they waited for the other's core.
PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup demo test test-servers test-servers-all test-models lint

setup: .venv/installed

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -V | grep -qF ' $(VERSION).' || { echo 'faceaudit needs Python $(VERSION). Name it with PYTHON=/path/to/python.'; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg requirements.txt pyproject.toml
	$(PIP) install --requirement requirements.txt --editable .
	touch $@

demo: setup
	$(BIN)/faceaudit demo

test: setup
	$(PYTEST)

# The tests about the database, and the fault tests, on a PostgreSQL and a Redis that they start themselves.
test-servers: setup
	TEST_ON_SERVERS=1 $(PYTEST) --database-subset -o cache_dir=.pytest_cache/servers

# The same with every test that uses the database.
test-servers-all: setup
	TEST_ON_SERVERS=1 $(PYTEST) -o cache_dir=.pytest_cache/servers

# The tests with real models, which download 3.5 GB from Hugging Face once.
test-models: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -m hub tests/e2e/test_trained_models.py -o cache_dir=.pytest_cache/models

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/django-admin makemigrations --check --dry-run --settings tests.settings --pythonpath .
