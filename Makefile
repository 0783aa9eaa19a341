# Every target sets up .venv by itself. The contributing page says what each is for.
PYTHON ?= python3
BIN := .venv/bin
TORCH := .venv/torch-*.whl
SEED ?= 0
STORE ?= runs
SCALE ?= 1.0
LEFT_OUT := site or hub or dist or slow or floors
STAGES := 02g_split_study 03_layout_barrier 04_carry_probe 05_recomposition 05a_bridge 06_tens_residual
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The install skips byte-compiling, which is slow, so Python must keep what it compiles later.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: floors replay notebooks test gpu-check lint fresh export pages publish docs browser-test dist

# pip fetches torch, so that your pip settings choose its build. uv installs several times faster,
# but does not read those settings, so pip takes over where uv cannot reach an index.
.venv/.torch-fetched: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile uv
	rm -f $(TORCH)
	$(BIN)/python -m pip download --quiet --no-deps -c constraints.txt --dest .venv torch
	touch $@

# One stamp for each extra, so that a replay does not wait for the linters to install.
WANTED = --quiet -c constraints.txt $(TORCH) -e ".$(if $(filter-out base,$*),[$*])"
.PRECIOUS: .venv/.has-%
.venv/.has-%: .venv/.torch-fetched settings.ini pyproject.toml
	$(BIN)/uv pip install --python $(BIN)/python $(WANTED) || $(BIN)/python -m pip install --no-compile $(WANTED)
	touch $@

replay: .venv/.has-base
	$(BIN)/stagedgpt replay --store "$(STORE)" --scale $(SCALE)
	$(BIN)/stagedgpt report --store "$(STORE)" --scale $(SCALE)

notebooks: .venv/.has-base
	mkdir -p "$(STORE)/notebooks/seed$(SEED)"
	for name in $(STAGES); do \
	  $(BIN)/papermill nbs/$$name.ipynb "$(STORE)/notebooks/seed$(SEED)/$$name.ipynb" \
	    -p seed $(SEED) -r store "$(STORE)" -p scale $(SCALE) || exit; \
	done

test: .venv/.has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "not ($(LEFT_OUT))"

gpu-check: .venv/.has-test
	$(BIN)/stagedgpt bench --device cuda --paper --out "$(STORE)/bench.json"
	$(BIN)/pytest -m cuda

# The built wheel in an environment of its own, with every library at its floor in settings.ini.
floors: dist
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-floors
	sed -nE '/^ +torch>/d; s/^ +(.+)>=/\1==/p' settings.ini > .venv-floors/floors.txt
	$(BIN)/uv pip install --quiet --python .venv-floors/bin/python --reinstall-package stagedgpt \
	  -r .venv-floors/floors.txt $(TORCH) dist/*.whl
	$(BIN)/pytest tests/test_floors.py

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund --silent
	touch $@

lint: .venv/.has-dev node_modules
	npm run --silent lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check . --exclude stagedgpt
	$(BIN)/ruff format --check stagedgpt/__init__.py
	$(BIN)/mypy

fresh: .venv/.has-test
	$(BIN)/python tools/export.py --check

export: .venv/.has-dev
	$(BIN)/ruff format --quiet nbs
	$(BIN)/python tools/export.py

pages: export
	$(BIN)/nbdev-test --save --n-workers 0  # one at a time, since a notebook reads the others
	$(BIN)/nbdev-clean
	$(BIN)/python tools/export.py

publish: .venv/.has-dev
	$(BIN)/python tools/publish.py "$(STORE)"

ifeq ($(shell command -v quarto),)
QUARTO = micromamba run -p "$(CURDIR)/.quarto-env" quarto
QUARTO_ENV = .quarto-env/bin/quarto
else
QUARTO = quarto
endif

.quarto-env/bin/quarto:
	@command -v micromamba >/dev/null || { echo "make docs needs Quarto: install it from https://quarto.org, or install micromamba so that it can be fetched" >&2; exit 2; }
	micromamba create --quiet --yes -p "$(CURDIR)/.quarto-env" -c conda-forge quarto

docs: .venv/.has-test $(QUARTO_ENV)
	$(BIN)/python tools/build_docs.py
	cd _proc && $(QUARTO) render --no-execute --quiet
	rm -rf _docs && mv _proc/_docs _docs
	@echo "The site is in _docs/index.html"

browser-test: .venv/.has-dev docs
	$(BIN)/pytest -m site

dist: .venv/.has-dev
	rm -rf dist
	$(BIN)/python -m build --quiet --installer uv
	$(BIN)/twine check --strict dist/*
