# make dist                        the files that volunteers receive, in dist/
# make dist BOINC_DIR=~/boinc      the same with a built BOINC source tree, linked statically

DIST ?= dist
BOINC_DIR ?=

# No package has BOINC's library for the other targets, so they speak the client's protocol by
# themselves, and declare the version of the API that api_protocol.c follows. So does the program in
# a wheel, which is built WITHOUT_LIBBOINC.
ifeq ($(if $(TARGET)$(WITHOUT_LIBBOINC),$(BOINC_DIR),native),)
BOINC_API = boinc_wrapper/api_protocol.c
PRINT_API_VERSION = echo 7.20.5
else ifeq ($(BOINC_DIR),)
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

BOINC_API ?= boinc_wrapper/api.cpp
PRINT_API_VERSION ?= printf '\#include <version.h>\nBOINC_VERSION_STRING\n' | \
                     $(CC) $(BOINC_INCLUDES) -E -P - | tr -d '" ' | grep .

LOCKSTEP_OBJECTS += $(call objects,$(BOINC_API) \
                        $(filter-out boinc_wrapper/api%,$(wildcard boinc_wrapper/*.c)))
LOCKSTEP_LIBRARIES += $(if $(BOINC_LIBRARIES),$(BOINC_LIBRARIES) -lstdc++)
TEST_PROGRAMS += $(BUILD)/dist/manifest.json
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

$(call objects,boinc_wrapper/api_protocol.c): $(BUILD)/boinc-choice

$(BUILD)/tests/unit/test_assignment: $(call objects,boinc_wrapper/assignment.c)
$(BUILD)/tests/unit/test_retry: $(call objects,boinc_wrapper/retry.c)

NOTICES ?= $(BOINC_NOTICES) $(TARGET_NOTICES) \
           $(foreach package,zlib1g-dev libdeflate-dev libjansson-dev nettle-dev, \
               /usr/share/doc/$(package)/copyright) \
           $(addprefix /usr/share/common-licenses/,LGPL-3 GPL-3)
CLIENT_FILES = $(wildcard config/client/*)
WITHOUT_CUDA = '/file_info.*backend_cuda/d; s/_cuda/_opencl/; s/cuda_/opencl_nvidia_/'
GPU_BACKENDS ?= $(if $(NVCC),cuda) opencl
WITHOUT_GPUS = '/file_info.*backend_opencl/d; /<!-- [A-Za-z]* GPUs/,/^$$/d'
WITH_EXE = '/file_info\|main_program/s/>lockstep</>lockstep$(EXE)</'

# By this hash of the program's sources, `lockstep-server install` knows a dist of its own build.
$(BUILD)/sources-id: FORCE
	@mkdir -p $(@D)
	@find app boinc_wrapper kernels -type f ! -name '.*' ! -name '*~' | LC_ALL=C sort | xargs cat | \
	    sha256sum | cut -c 1-64 >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

# The tests run this copy. The manifest comes last, so that it stands for the whole folder.
$(BUILD)/dist/manifest.json: $(BUILD)/lockstep$(EXE) $(CLIENT_FILES) make/boinc.mk make/notices.txt \
                             make/manifest $(BUILD)/sources-id
	@echo "  DIST  $(@D)"
	@rm -rf $(@D) && mkdir $(@D)
	@install -m 644 $(CLIENT_FILES) $(BOINC_SHARED) $(@D)
	@$(if $(BOINC_SHARED),,sed -i '/libboinc/d' $(@D)/app_info.xml)
	@$(if $(NVCC),,sed -i $(WITHOUT_CUDA) $(@D)/app_*.xml)
	@$(if $(GPU_BACKENDS),,sed -i $(WITHOUT_GPUS) $(@D)/app_info.xml)
	@$(if $(GPU_BACKENDS),,rm $(@D)/app_config.xml)
	@sed -i $(WITH_EXE) $(@D)/app_info.xml
	@sed -i 's/_lockstep</_lockstep$(CLASS_SUFFIX)</' $(@D)/app_*.xml
	@for backend in $(GPU_BACKENDS) cpu; do echo $$backend >$(@D)/backend_$$backend; done
	@{ cat make/notices.txt && tail -v -n +1 $(NOTICES); } >$(@D)/LICENSES.txt
	@$(PRINT_API_VERSION) >$(@D)/api_version
	@sed -i "s/<api_version>[^<]*/<api_version>$$(cat $(@D)/api_version)/" $(@D)/app_info.xml
	@$(STRIP) --strip-debug $< -o $(@D)/$(<F)
	@$(PYTHON) make/manifest $(@D) $(<F) $(PLATFORM) $(RELEASE:lockstep-%=%) \
	    $$(cat $(BUILD)/sources-id) \
	    $(if $(NVCC),$(basename $(CUDA_RELEASE)) $(firstword $(CUDA_TARGETS))) >$@

.PHONY: dist
dist: $(BUILD)/dist/manifest.json
	@mkdir -p $(DIST) && rm -f $(DIST)/libboinc*.so.7 $(DIST)/backend_*
	@cp $(BUILD)/dist/* $(DIST)
	@echo "$(DIST)/ holds:" $$(ls $(DIST))
	@echo "This build $(if $(NVCC),$(CUDA_REACH),has no CUDA: NVIDIA cards will run OpenCL.)"
