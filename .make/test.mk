# Every unit test and every bats file is a target, so they run side by side. ONLY=word picks some by name.
# The op tables and the models on the GPU's stand-in take longest, so they start first and do not end alone.
SLOW_TESTS := $(filter $(BUILD)/tests/unit/test_ops_% %/test_cuda_models,$(UNIT_TESTS))
TEST_NAMES := $(notdir $(SLOW_TESTS) $(wildcard tests/cli/*.bats) $(filter-out $(SLOW_TESTS),$(UNIT_TESTS)))
CHOSEN_TESTS := $(foreach name,$(TEST_NAMES),$(if $(findstring $(ONLY),$(name))$(if $(ONLY),,all),$(name)))
TEST_LOGS := $(CHOSEN_TESTS:%=$(BUILD)/results/%.tap)

# Up to GCC 13, LeakSanitizer guesses the size of a loaded module's thread-local block from its address, and crashes
# where it guesses wrong.
export ASAN_OPTIONS ?= intercept_tls_get_addr=0

.PHONY: test test-threads run-tests always

test:
	@sh .make/setup build test
	@$(MAKE) run-tests

# The tests with "threads" in their name, under ThreadSanitizer. It cannot start where the kernel spreads
# addresses as widely as recent ones do, so setarch turns that off.
test-threads:
	@sh .make/setup build test
	@setarch -R $(MAKE) run-tests SANITIZE=threads ONLY=threads NVCC= MPI_PACKAGE=

run-tests: $(TEST_LOGS)
	@bash .make/tap sum $^

$(BUILD)/results/test_%.tap: $(BUILD)/tests/unit/test_% always
	@bash .make/tap run $@ $<

$(BUILD)/results/%.bats.tap: tests/cli/%.bats all always
	@TRAINER=$(abspath $(BUILD)/trainer) bash .make/tap run $@ bats --tap $<
