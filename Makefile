PYTHON ?= python3
BIN := .venv/bin
DEVICE ?= cuda
MAKEFLAGS += --jobs=2

# Container images often set this. Each process would then compile torch and Gradio from source.
unexport PYTHONDONTWRITEBYTECODE

# Two workers with a core each are faster than one with both. The MALLOC settings let glibc reuse
# the memory of freed tensors, where it would ask the kernel again for each.
PYTEST := OMP_NUM_THREADS=1 MALLOC_TRIM_THRESHOLD_=500000000 MALLOC_MMAP_THRESHOLD_=500000000 \
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: run test unit test-release lint views browser debian-chromium pictures peers deploy deploy-static gpu-check gpu-wheels

run: .venv/run.stamp
	$(BIN)/python app.py $(ARGS)

test: lint unit

unit: browser node_modules/.stamp
	npm run --silent test
	$(PYTEST) -m "not slow" $(ARGS)

test-release: browser
	$(BIN)/pip install --quiet --editable ".[release]"
	$(PYTEST) -m slow
	$(BIN)/pytest tests/release/test_*.py

lint: .venv/dev.stamp node_modules/.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

# After a change to a view's message: its types for the modules, and its stored example.
views: .venv/dev.stamp
	$(BIN)/python -m vitdemo.views.generate
	$(BIN)/python -m tests.views.renew $(ARGS)

browser: .venv/dev.stamp debian-chromium
	$(BIN)/python -m tests.browser.chromium

# As root on Debian, as in CI, apt installs Chromium while uv installs the Python packages.
debian-chromium:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get > /dev/null && \
		! command -v chromium > /dev/null && ! command -v google-chrome > /dev/null; then \
		apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-liberation; \
	fi

pictures: browser
	$(BIN)/pytest tests/browser/test_look.py
	$(BIN)/python -m demos.pictures

# Uploads the last commit's files, without the history, and deletes the Space's other files.
deploy: .venv/run.stamp
	@test -n "$(SPACE)" || { echo "Name the Space: make deploy SPACE=owner/name"; exit 2; }
	rm -rf build/space && mkdir -p build/space
	git archive HEAD | tar -x -C build/space
	$(BIN)/hf upload "$(SPACE)" build/space . --repo-type space --delete "*"

deploy-static: .venv/run.stamp
	@test -n "$(SPACE)" || { echo "Name a static Space: make deploy-static SPACE=owner/name"; exit 2; }
	$(BIN)/vitdemo export build/static $(ARGS)
	$(BIN)/hf upload "$(SPACE)" build/static . --repo-type space --delete "*"

# For a machine that has torch and transformers, and no network: it installs nothing but build/wheels.
gpu-check: export PYTHONPATH := build/site
gpu-check: export HF_HUB_OFFLINE := 1
gpu-check: export VITDEMO_CACHE := build/gpu-cache
gpu-check: export VITDEMO_CHECKED_DEVICE := $(DEVICE)
gpu-check:
	rm -rf build/site build/gpu-cache
	test ! -d build/wheels || $(PYTHON) -m pip install -q --no-index --no-deps --target build/site build/wheels/*
	$(PYTHON) -m pytest --noconftest tests/attacks/test_device.py
	$(PYTHON) -m benchmarks.gpu --device $(DEVICE)

# What such a machine may lack, to be copied there with the repository.
gpu-wheels: | $(BIN)/python
	$(BIN)/pip download -q --dest build/wheels --only-binary :all: --python-version 3.12 \
		cachetools diskcache jaxtyping platformdirs pydantic pytest regex typer filelock
	$(BIN)/pip download -q --dest build/wheels --no-deps torchattacks

# torchattacks pins a `requests` too old for the rest, and works with the one that is installed.
peers: .venv/dev.stamp
	$(BIN)/pip install --quiet --no-deps torchattacks pyautoattack adv-lib

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vitdemo needs Python 3.11 or later. Try: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run.stamp: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable ".[heic,onnx]"
	touch $@

# uv unpacks the packages side by side, where pip takes one at a time. It is told of pip's local wheels.
.venv/dev.stamp: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(addprefix --find-links=,$(PIP_FIND_LINKS)) \
		--editable ".[heic,onnx,dev]"
	touch $@ .venv/run.stamp

node_modules/.stamp: package.json package-lock.json
	@command -v npm > /dev/null || { echo "The views' checks need Node 20 or later."; exit 2; }
	npm ci --no-audit --no-fund
	touch $@
