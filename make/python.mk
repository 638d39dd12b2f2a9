# make setup wheel               the Python package for this computer, in dist-wheels/
# make setup wheel TARGET=linux  the same for a target: linux, windows or arm64
# make setup test-python         installs it from a wheel and from git, and runs the notebook
# make setup test-manual         runs the manual's snippets, and tests plots and the cell magic

WHEELS ?= dist-wheels

.PHONY: wheel test-python test-manual
wheel: $(if $(TARGET),$(BUILD)/dist/manifest.json) | $(AFTER_SETUP)
	@$(if $(TARGET),LOCKSTEP_DIST=$(BUILD)/dist) $(PYTHON) -m hatchling build -t wheel -d $(WHEELS)

test-python: | $(AFTER_SETUP)
	@rm -rf $(BUILD)/wheels
	@for target in $(TARGETS); do \
	    $(MAKE) TARGET=$$target $(AFTER_SETUP) wheel WHEELS=$(BUILD)/wheels || exit; done
	LOCKSTEP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/python/test_installed.py $(PYTEST_FLAGS)

test-manual: test-programs
	LOCKSTEP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n 2 tests/python/test_snippets.py \
	    tests/python/test_drawing.py $(PYTEST_FLAGS)
