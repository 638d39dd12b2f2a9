# make lint                     clang-format, clang-tidy, flake8 and mypy on everything
# make lint LINT=app/engine     on these files or folders
# make format                   rewrites the C files as clang-format wants them

LINT = $(wildcard app boinc_wrapper config kernels make python tests validator)

lint_files = $(sort $(shell find $(LINT) -type f \( -false $(1:%=-o -name '*.%') \)))
FORMATTED = $(call lint_files,c h cpp cu cuh cl)
PYTHON_FILES = $(sort $(call lint_files,py) \
                      $(shell grep -rIlm1 --exclude-dir=__pycache__ '^#!/.*python' $(LINT)))
TYPED_PYTHON = $(filter-out tests/%,$(PYTHON_FILES))

# A file that needs more flags to compile sets TIDY_FLAGS for its target, tidy/PATH.
TIDY = clang-tidy --quiet $< -- $(CPPFLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics

.PHONY: lint lint-format lint-python format
lint: lint-format lint-python $(addprefix tidy/,$(call lint_files,c cpp))

lint-format: | $(AFTER_SETUP)
	@$(if $(FORMATTED),clang-format --dry-run --Werror $(FORMATTED))

lint-python: | $(AFTER_SETUP)
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	@$(if $(TYPED_PYTHON),$(PYTHON) -m mypy --strict --scripts-are-modules \
	    --cache-dir $(BUILD)/mypy $(TYPED_PYTHON))

tidy/%.c: %.c | $(AFTER_SETUP)
	@echo "  TIDY  $<"
	@$(TIDY) $(LANGUAGE_FLAGS)

tidy/%.cpp: %.cpp | $(AFTER_SETUP)
	@echo "  TIDY  $<"
	@$(TIDY) $(filter-out -std=%,$(LANGUAGE_FLAGS))

format:
	@clang-format -i $(FORMATTED)
