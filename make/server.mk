# lockstep-server is one file: a Python zip application that carries config/server with it.
# Python cannot cache the modules of a zip, so they are compiled beforehand.

SERVER_MODULES = $(wildcard validator/lockstep_server/*.py)
SERVER_CONFIG = $(wildcard config/server/*)
SERVER_TREE = $(BUILD)/obj/server
PROGRAMS += $(if $(TARGET),,$(BUILD)/lockstep-server)

$(BUILD)/lockstep-server: $(SERVER_MODULES) $(SERVER_CONFIG) $(BUILD)/sources-id \
                          | $(BUILD)/lockstep $(BUILD)/lockstep-validator $(AFTER_SETUP)
	@echo "  PACK  $@"
	@rm -rf $(SERVER_TREE)
	@install -D -m 644 -t $(SERVER_TREE)/lockstep_server $(SERVER_MODULES)
	@install -D -m 644 -t $(SERVER_TREE)/lockstep_server/config $(SERVER_CONFIG)
	@sed -n 's/.*LOCKSTEP_VERSION "\(.*\)"/lockstep-server \1/p' app/base/version.h \
	    >$(SERVER_TREE)/lockstep_server/config/release
	@cp $(BUILD)/sources-id $(SERVER_TREE)/lockstep_server/config/sources
	@$(PYTHON) -m compileall -q -b --invalidation-mode unchecked-hash $(SERVER_TREE)
	@$(PYTHON) -m zipapp $(SERVER_TREE) -m lockstep_server.main:main -p '/usr/bin/env python3' -o $@
	@chmod 755 $@
