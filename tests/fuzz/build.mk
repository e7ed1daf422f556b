# make fuzz runs each tests/fuzz/fuzz_NAME.c in turn under libFuzzer, ASan and UBSan, from the inputs in seeds/NAME.
# ONLY=word picks some by name. What they learn stays in build/fuzz/corpus, and a failing input in build/fuzz.
# FUZZ_SEED fixes the mutations; by default each run draws its own.
FUZZ_SECONDS ?= 120
FUZZ_SEED ?= 0
FUZZ_CC ?= clang
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*$(if $(ONLY),$(ONLY)*).c))
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/fuzz_%)

.PHONY: fuzz fuzzers run-fuzzers
fuzz:
	@sh .make/setup build fuzz
	@$(MAKE) run-fuzzers BUILD=build/fuzz SANITIZE=1 CC="$(FUZZ_CC)" CPPFLAGS="$(CPPFLAGS) -fsanitize=fuzzer-no-link -Wno-unknown-warning-option -Wno-pass-failed"

fuzzers: $(FUZZERS)

run-fuzzers: $(FUZZERS)
	@for name in $(FUZZ_NAMES); do \
	    mkdir -p $(BUILD)/corpus/$$name; \
	    $(BUILD)/tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -max_len=4096 -timeout=60 \
	        -artifact_prefix=$(BUILD)/$$name- $(BUILD)/corpus/$$name tests/fuzz/seeds/$$name \
	        2>$(BUILD)/$$name.log || { tail -n 60 $(BUILD)/$$name.log; exit 1; }; \
	    printf '  ok    %-12s %s\n' $$name "$$(tail -n 1 $(BUILD)/$$name.log)"; \
	done

# The parsers and what they need; the rest of the engine would only slow the build.
FUZZED := $(call sources_in,data engine/base engine/core engine/config) tests/support/datasets.c tests/fuzz/harness.c

$(BUILD)/tests/fuzz/fuzz_saved_model: $(SAVED_MODEL_OBJECTS) $(TENSORFLOW_STRUCTS).o

$(BUILD)/tests/fuzz/fuzz_safetensors: $(BUILD)/engine/store/safetensors.o $(BUILD)/engine/store/files.o

$(FUZZERS): %: %.o $(call objects_of,$(FUZZED))
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)
