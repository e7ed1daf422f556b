# make count-launches   counts each workload's launches a step on the stand-in for a card (docs/gpu.md)
# WORKLOADS picks some, and WORKLOAD_DATA names a folder that tests/bench/workloads/make_data.py has filled.
WORKLOAD_DATA ?= $(BENCH)/workloads
COUNTING_SHIM := $(BUILD)/tests/counting/trainer-cuda.so

# The tests' shim has small limits on convolutions and products, so this one has the real ones.
$(BUILD)/tests/counting/descriptors.o: tests/gpu/shim/descriptors.c
	@mkdir -p $(@D)
	@$(COMPILE) $(CUDA_INCLUDES) $(MODULE_FLAGS) -DMAX_CALL_ELEMENTS=INT32_MAX -MMD -MP -c -o $@ $<

$(COUNTING_SHIM): $(filter-out %/convolution.c.o %/products.c.o %/descriptors.o,$(SHIM_OBJECTS)) \
                  $(BUILD)/backends/cuda/convolution.o $(BUILD)/backends/cuda/products.o \
                  $(BUILD)/tests/counting/descriptors.o
	@echo "  link  $@"
	@$(LINK) -shared -o $@ $^ -ldl -lm

.PHONY: count-launches
count-launches: $(BUILD)/trainer $(COUNTING_SHIM) $(WORKLOAD_DATA)
	@bash tests/bench/launches.sh $(BUILD)/trainer $(dir $(COUNTING_SHIM)) $(abspath $(WORKLOAD_DATA)) $(WORKLOADS)

ifdef CUDA_FOUND
$(BUILD)/results/gpu_steps.bats.tap: $(SHIM)
endif
