# make dist                        the files that volunteers receive, in dist/
# make dist BOINC_DIR=~/boinc      the same with a built BOINC source tree, linked statically

DIST ?= dist
BOINC_DIR ?=

ifeq ($(BOINC_DIR),)
BOINC_INCLUDES = -isystem /usr/include/boinc -isystem /usr/include/boinc/lib
# Both are named even if unused, since the search path of a program serves only its own list.
BOINC_LIBRARIES = -Wl,--push-state,--no-as-needed -lboinc_api -lboinc -Wl,--pop-state \
                  '-Wl,-rpath,$$ORIGIN'
BOINC_SHARED = $(foreach name,boinc_api boinc,$(shell $(CC) -print-file-name=lib$(name).so.7))
BOINC_NOTICES = /usr/share/doc/libboinc7/copyright
else
# The shell expands a leading ~ only at the start of a word, hence the spaces.
BOINC_INCLUDES = -isystem $(BOINC_DIR) -isystem $(BOINC_DIR)/api -isystem $(BOINC_DIR)/lib
# api.cpp replaces boinc_sleep, and the first definition wins.
BOINC_LIBRARIES = -Wl,--allow-multiple-definition \
                  $(BOINC_DIR)/api/libboinc_api.a $(BOINC_DIR)/lib/libboinc.a
BOINC_NOTICES = $(BOINC_DIR)/COPYRIGHT
endif

LOCKSTEP_OBJECTS += $(call objects,$(wildcard boinc_wrapper/*.c boinc_wrapper/*.cpp))
LOCKSTEP_LIBRARIES += $(BOINC_LIBRARIES) -lstdc++
TEST_PROGRAMS += $(BUILD)/dist/lockstep
tidy/boinc_wrapper/api.cpp: TIDY_FLAGS = $(BOINC_INCLUDES)

$(BUILD)/obj/boinc_wrapper/api.o: boinc_wrapper/api.cpp $(BUILD)/boinc-choice | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CXX   $<"
	@$(CXX) -std=c++17 -I. $(BOINC_INCLUDES) -Wall -Wextra $(WERROR) $(CPPFLAGS) $(CFLAGS) \
	    -MMD -MP -c $< -o $@

# Changes only when BOINC_DIR does.
.PHONY: check-boinc-choice
$(BUILD)/boinc-choice: check-boinc-choice
	@mkdir -p $(@D)
	@echo '$(BOINC_DIR)' | cmp -s - $@ || echo '$(BOINC_DIR)' >$@

$(BUILD)/tests/unit/test_assignment: $(call objects,boinc_wrapper/assignment.c)
$(BUILD)/tests/unit/test_retry: $(call objects,boinc_wrapper/retry.c)

NOTICES ?= $(BOINC_NOTICES) \
           $(foreach package,zlib1g-dev libdeflate-dev libjansson-dev nettle-dev, \
               /usr/share/doc/$(package)/copyright) \
           $(addprefix /usr/share/common-licenses/,LGPL-3 GPL-3)
CLIENT_FILES = $(wildcard config/client/*)
WITHOUT_CUDA = '/file_info.*backend_cuda/d; s/_cuda/_opencl/; s/cuda_/opencl_nvidia_/'

# The tests run this copy. The program comes last, so that it stands for the whole folder.
$(BUILD)/dist/lockstep: $(BUILD)/lockstep $(CLIENT_FILES) make/boinc.mk make/notices.txt
	@echo "  DIST  $(@D)"
	@rm -rf $(@D) && mkdir $(@D)
	@install -m 644 $(CLIENT_FILES) $(BOINC_SHARED) $(@D)
	@$(if $(BOINC_DIR),sed -i '/libboinc/d' $(@D)/app_info.xml)
	@$(if $(NVCC),,sed -i $(WITHOUT_CUDA) $(@D)/app_*.xml)
	@for backend in $(if $(NVCC),cuda) opencl cpu; do echo $$backend >$(@D)/backend_$$backend; done
	@$(if $(NVCC),echo $(CUDA_FLOOR) >$(@D)/cuda_floor)
	@{ cat make/notices.txt && tail -v -n +1 $(NOTICES); } >$(@D)/LICENSES.txt
	@printf '#include <version.h>\nBOINC_VERSION_STRING\n' | $(CC) $(BOINC_INCLUDES) -E -P - | \
	    tr -d '" ' | grep . >$(@D)/api_version
	@sed -i "s/<api_version>[^<]*/<api_version>$$(cat $(@D)/api_version)/" $(@D)/app_info.xml
	@strip --strip-debug $< -o $@

.PHONY: dist
dist: $(BUILD)/dist/lockstep
	@mkdir -p $(DIST) && rm -f $(DIST)/libboinc*.so.7 $(DIST)/backend_cuda $(DIST)/cuda_floor
	@cp $(BUILD)/dist/* $(DIST)
	@echo "$(DIST)/ holds:" $$(ls $(DIST))
	@echo "This build $(if $(NVCC),$(CUDA_REACH),has no CUDA: NVIDIA cards will run OpenCL.)"
