# Each target does its own set-up. docs/testing.md says what the test targets run.
PYTHON ?= python3
READY := .venv/.installed
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export TQDM_DISABLE := 1
export PYTHONUTF8 := 1

# pytest leaves out the tests marked slow. SLOW=1 puts them back, as in `make pages SLOW=1`.
SLOW :=
PYTEST = .venv/bin/pytest -n 2 $(if $(SLOW),-m "")

.PHONY: book pdf lab report sheets test test-all lint unit notebooks pages firefox paper
.PHONY: bench mutants seeds clean venv

book: $(READY)
	.venv/bin/jupyter-book build . --warningiserror --nitpick --keep-going

pdf: $(READY)
	bash tools/ensure_tex.sh
	.venv/bin/jupyter-book build . --builder latex --warningiserror --nitpick --keep-going
	.venv/bin/python -m tools.typeset

lab: $(READY)
	.venv/bin/python -m tools.sheets --for-lab
	env -u TQDM_DISABLE .venv/bin/jupyter lab chapters

sheets: $(READY)
	.venv/bin/python -m tools.sheets

# Each NAME=value on the command line reaches the report as it was typed, dollars and quotes too.
ifneq ($(filter report,$(MAKECMDGOALS)),)
GIVEN := $(filter-out PYTHON SLOW,$(foreach v,$(.VARIABLES),$(if $(filter command,$(origin $v)),$v)))
unexport $(GIVEN)
MAKEOVERRIDES :=
endif

report: $(READY)
	@.venv/bin/python -m sgdlib.report $(foreach v,$(GIVEN),'$v=$(subst ','\'',$(value $v))')

test: lint unit notebooks pages

test-all:
	$(MAKE) test firefox paper mutants SLOW=1

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	bash tools/lint_javascript.sh

# Two workers fill two cores, and more threads would only wait on one another.
unit notebooks mutants seeds: export OPENBLAS_NUM_THREADS := 1

unit: $(READY)
	$(PYTEST) --dist worksteal sgdlib tests --ignore tests/book --ignore tests/chapters \
		--ignore tests/pdf

# Among the slow tests, running each cell twice stands in for running it once.
notebooks: $(READY)
	$(PYTEST) --dist loadscope --nbval-lax --nbval-current-env chapters
	$(PYTEST) --dist worksteal tests/chapters $(if $(SLOW),-k "not test_one_run")

pages: book
	bash tools/ensure_browser.sh chromium
	$(PYTEST) --dist loadgroup tests/book

firefox paper: SLOW := 1

firefox: book
	bash tools/ensure_browser.sh firefox
	$(PYTEST) --dist loadgroup tests/book --firefox --ignore tests/book/test_lab.py

# As with the browsers, the lack of TeX is an error only in CI.
paper: $(READY)
	if bash tools/ensure_tex.sh; then $(MAKE) pdf && $(PYTEST) -n 0 tests/pdf; else test -z "$$CI"; fi

bench: $(READY)
	.venv/bin/pip install --quiet -e ".[bench]"
	.venv/bin/python benchmarks/run.py

mutants: $(READY)
	.venv/bin/python -m tools.mutants

seeds: $(READY)
	.venv/bin/python -m tools.seeds

clean:
	rm -rf _build

# A .venv is kept only if its Python runs and is supported, and if it was made in this folder.
SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'
USABLE := $(shell { .venv/bin/python $(SUPPORTED) && \
	grep -lF "$(realpath .venv)/bin/python" .venv/bin/pip; } 2>/dev/null)

# On Linux, PyPI's PyTorch brings several GB of CUDA, so it is the last resort. The CPU build is
# sought first wherever pip already looks, and then at PyTorch's own index.
TORCH = $(shell grep -o '^torch==[0-9.]*' requirements.txt)
CPU_TORCH = .venv/bin/pip install --quiet --no-deps $(TORCH)+cpu 2>/dev/null

$(READY): requirements.txt pyproject.toml $(wildcard tools/jupyterlab/*.js*) $(if $(USABLE),,venv)
	$(if $(TORCH),$(CPU_TORCH) || $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu || true)
	.venv/bin/pip install --quiet -r requirements.txt
	touch $@

# The old one goes first, as its Python leads the PATH.
venv:
	rm -rf .venv
	@$(PYTHON) $(SUPPORTED) || { echo "$(PYTHON) is not Python 3.11 to 3.14." \
		"Name one that is, as in: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.NOTPARALLEL:
