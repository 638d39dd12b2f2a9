# make fuzz                              runs every libFuzzer target, tests/fuzz/fuzz_NAME.c
# make fuzz FUZZ=csv FUZZ_SECONDS=600    one of them, for longer
# Each keeps its corpus and its findings in $(BUILD)/fuzz/NAME/.

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_FLAGS ?= -timeout=10 -rss_limit_mb=2048
FUZZ_CFLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
              -Wno-unknown-warning-option

.PHONY: fuzz
fuzz: | $(AFTER_SETUP)
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=clang NVCC= CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ:%=run-fuzzer-%)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(LIBRARY)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBRARIES) -o $@

run-fuzzer-%: $(BUILD)/fuzz_%
	@mkdir -p $(BUILD)/$*/corpus
	@echo "  FUZZ  $* for $(FUZZ_SECONDS) s"
	@$< -max_total_time=$(FUZZ_SECONDS) $(FUZZ_FLAGS) -artifact_prefix=$(BUILD)/$*/ \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
	    $(BUILD)/$*/corpus $(wildcard tests/fuzz/seeds/$*) >$(BUILD)/$*/log 2>&1 \
	    || { tail -n 80 $(BUILD)/$*/log; exit 1; }
	@echo "  FUZZ  $*: $$(tail -n 1 $(BUILD)/$*/log)"
