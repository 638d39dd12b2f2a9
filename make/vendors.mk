# make setup test-vendors    tries AMD's and Intel's compilers and runtimes, which need no card
# They are first installed into VENDORS, with micromamba, pip and apt-get.

VENDORS ?= $(BUILD)/vendors

$(VENDORS)/installed: make/install-vendors | $(AFTER_SETUP)
	@$< $(@D) && touch $@

.PHONY: test-vendors
test-vendors: $(VENDORS)/installed $(BUILD)/lockstep $(BUILD)/tests/tools/print_programs
	LOCKSTEP_BUILD=$(abspath $(BUILD)) LOCKSTEP_VENDORS=$(abspath $(VENDORS)) \
	    $(PYTHON) -m pytest tests/system/test_vendors.py $(PYTEST_FLAGS)
