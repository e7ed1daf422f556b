# The GPU module once more, for the host, over the fakes in tests/gpu/shim. They need the toolkit's headers.
SHIM := $(BUILD)/tests/gpu/trainer-cuda.so
NCCL_FOUND := $(if $(CUDA_FOUND),$(shell $(CC) $(CUDA_INCLUDES) $(CPPFLAGS) -E -imacros nccl.h - </dev/null >/dev/null 2>&1 && echo yes))
SHIM_SOURCES := $(filter-out $(if $(NCCL_FOUND),,%/nccl.c),$(wildcard tests/gpu/shim/*.c))
SHIM_OBJECTS := $(call objects_of,$(SHIM_SOURCES)) $(CUDA_CORE_OBJECTS) \
                $(patsubst backends/cuda/%,$(BUILD)/tests/gpu/backend/%.o,$(CUDA_HOST_SOURCES) $(CUDA_KERNEL_SOURCES))

# The limits are small enough for the op table to have its convolutions split, and for toy models to reach cuBLAS.
$(BUILD)/tests/gpu/%.o: override CPPFLAGS += $(CUDA_INCLUDES) $(MODULE_FLAGS) -DMAX_CALL_ELEMENTS=50000 \
                                               -DSHRINKAGE=64 -DCARD_THREADS=256
$(BUILD)/tests/gpu/shim/matrices.o: override CFLAGS += -O3 -fopenmp-simd

$(BUILD)/tests/gpu/backend/%.c.o: backends/cuda/%.c
	@mkdir -p $(@D)
	@$(COMPILE) -Ddlopen=shim_dlopen -MMD -MP -c -o $@ $<

$(BUILD)/tests/gpu/backend/%.cu.o: backends/cuda/%.cu
	@echo "  c++   $<"
	@mkdir -p $(@D)
	@$(CXX) -x c++ -std=c++17 -I. -Itests/gpu/shim $(CPPFLAGS) $(KERNEL_HOST_FLAGS) -fno-rtti -fno-strict-aliasing \
	        $(filter-out %-prototypes,$(WARNINGS)) -Wno-unknown-pragmas $(SANITIZERS) -O1 -g1 -MMD -MP -c -o $@ $<

$(SHIM): $(SHIM_OBJECTS)
	@echo "  link  $@"
	@$(LINK) -shared -o $@ $^ -ldl -lm

ifdef CUDA_FOUND
$(patsubst %,$(BUILD)/results/%.tap,test_cuda test_cuda_models test_ops_cuda gpu.bats gpu_cards.bats gpu_ranks.bats averages.bats \
                                    pretrained_devices.bats): $(SHIM)
else
UNLINTED += $(SHIM_SOURCES)
endif
UNLINTED += $(if $(NCCL_FOUND),,tests/gpu/shim/nccl.c)

# make test-gpu    runs on a card the tests that `make test` runs on the shim, and every example config
# make bench-gpu   times the workloads there, beside the PyTorch and JAX of PYTHON
GPU_UNIT_TESTS := $(basename $(wildcard tests/unit/test_cuda*.c tests/unit/test_ops_cuda*.c))
GPU_TEST_PROGRAMS := $(GPU_UNIT_TESTS) tests/fixtures/compare_weights tests/faults/inject.so \
                     tests/bench/workloads/make_data

$(addprefix $(BUILD)/,$(GPU_UNIT_TESTS)): override LDFLAGS += -Wl,--wrap=_cmocka_run_group_tests
$(BUILD)/results/card_harness.bats.tap: $(BUILD)/tests/unit/test_cuda

.PHONY: test-gpu bench-gpu gpu-test-programs install-gpu-tests
gpu-test-programs: all $(addprefix $(BUILD)/,$(GPU_TEST_PROGRAMS))

test-gpu bench-gpu:
	@sh .make/setup build test
	@$(MAKE) gpu-test-programs
	@RESULTS="$${RESULTS:-$(BUILD)/gpu-results}" tests/gpu/$(if $(filter test-gpu,$@),run,bench) $(BUILD)/trainer

# For `make dist`: the tests go beside the examples, with the tools that a GPU host may lack.
install-gpu-tests: HERE = $(DESTDIR)/share/trainer
install-gpu-tests: BATS_HOME = $(abspath $(dir $(realpath $(shell command -v bats)))..)
install-gpu-tests: gpu-test-programs
	@mkdir -p $(HERE)/tests/tools/bin
	@cp -r --parents $(addprefix tests/gpu/,run bench harness.bash table.jq examples.bats) \
	    $(addprefix tests/bench/,gpu_targets.txt workloads/*.yaml peers/*_step.py) tests/faults/soak \
	    tests/fixtures/keras $(addprefix tests/cli/,*.bash launch.sh keras.bats resume.bats gpu*.bats) $(HERE)
	@cd $(BUILD) && cp --parents $(GPU_TEST_PROGRAMS) $(abspath $(HERE))
	@cp $(foreach tool,jq h5dump,$(shell command -v $(tool))) $(HERE)/tests/tools/bin
	@cd $(BATS_HOME) && cp -r --parents bin/bats lib*/bats-core $(abspath $(HERE))/tests/tools
	@ln -sf ../../bin/trainer $(HERE)/trainer
	@ln -sf share/trainer/tests/gpu/run $(DESTDIR)/test-gpu && ln -sf share/trainer/tests/gpu/bench $(DESTDIR)/bench-gpu
