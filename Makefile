PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed-test
	$(BIN)/mvc fit digits --method cdmkm --out results/demo-cdmkm --overwrite
	$(BIN)/mvc fit digits --method approx-mkkm --out results/demo-approx-mkkm --overwrite

test: .venv/installed-test
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
