PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint browser peers

run: .venv/run.stamp
	$(BIN)/python app.py $(ARGS)

test: lint browser
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

browser: .venv/dev.stamp
	$(BIN)/python -m tests.browser.chromium

# torchattacks pins a `requests` too old for the rest, and works with the one that is installed.
peers: .venv/dev.stamp
	$(BIN)/pip install --quiet --no-deps torchattacks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable ".[heic]"
	touch $@

.venv/dev.stamp: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[heic,dev]"
	touch $@ .venv/run.stamp
