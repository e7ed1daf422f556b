# Static checks. `make lint-c` checks again only what has changed; `make format` mends the formatting.
# clang-format comes from PyPI, because its versions format differently and no one is in every distribution.
LINT_TOOLS := build/lint-tools
CLANG_FORMAT ?= $(LINT_TOOLS)/bin/clang-format
CLANG_TIDY ?= clang-tidy

files_named = $(sort $(shell find cmd engine backends data tests configs docs .make .ci \
                                  -type f \( $(foreach name,$(1),-name '$(name)' -o) -false \) 2>/dev/null))
C_FILES = $(call files_named,*.c *.h *.cu *.cuh)
PYTHON_FILES = $(call files_named,*.py)
TYPED_PYTHON_FILES = $(filter tests/bench/%,$(PYTHON_FILES)) $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(sort $(call files_named,*.sh *.bash *.bats) \
                     $(shell grep -rlsE '^\#!.*\b(ba)?sh$$' .make .ci tests --include='[!.]*' --exclude='*.*'))

# A build.mk adds to UNLINTED the sources that this machine cannot compile, for want of a toolkit.
LINT_OBJECTS = $(call objects_of,$(filter-out $(UNLINTED),$(call files_named,*.c)))

.PHONY: lint lint-format lint-c lint-objects lint-shell lint-python lint-includes format

lint:
	@sh .make/setup build test lint
	@$(MAKE) --keep-going lint-format lint-includes lint-shell lint-python lint-c

format: $(LINT_TOOLS)/installed
	@$(CLANG_FORMAT) -i $(C_FILES)

lint-format: $(LINT_TOOLS)/installed
	@$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)
	@echo "  ok    clang-format"

lint-includes:
	@bash .make/check-includes
	@echo "  ok    include rule"

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)
	@echo "  ok    shellcheck"

lint-python: $(if $(PYTHON_FILES),$(LINT_TOOLS)/installed)
	@$(if $(PYTHON_FILES),$(LINT_TOOLS)/bin/ruff check --quiet --config .make/ruff.toml $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(LINT_TOOLS)/bin/ruff format --quiet --diff --config .make/ruff.toml $(PYTHON_FILES))
	@$(if $(strip $(TYPED_PYTHON_FILES)),$(LINT_TOOLS)/bin/mypy --config-file .make/mypy.ini $(TYPED_PYTHON_FILES))
	@echo "  ok    ruff and mypy"

$(LINT_TOOLS)/installed: .make/lint-requirements.txt
	@echo "Installing clang-format, ruff and mypy into $(LINT_TOOLS)"
	@python3 -m venv $(LINT_TOOLS) && $(LINT_TOOLS)/bin/pip install --quiet --requirement $< && touch $@

# clang-tidy stands in for the compiler, so each file is checked with the very flags that build it.
lint-c:
	@$(MAKE) --keep-going lint-objects BUILD=build/lint WERROR=1 VERB=tidy CC="bash .make/tidy $(CLANG_TIDY) $(CC)"
	@echo "  ok    clang-tidy and compiler warnings"

.SECONDEXPANSION:
lint-objects: $$(if $$(filter lint-objects,$$(MAKECMDGOALS)),$$(LINT_OBJECTS))
