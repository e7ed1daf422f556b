# The GPU module, built where nvcc and cuDNN 9 are found. NVCC=path picks a toolkit, and NVCC= goes without.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
# The environment's CUDA_HOME may be another toolkit, so it counts only where nvcc is not inside one.
NVCC_HOME := $(patsubst %/bin/nvcc,%,$(NVCC))
CUDA_HOME := $(if $(wildcard $(NVCC_HOME)/nvvm),$(NVCC_HOME),$(or $(CUDA_HOME),$(NVCC_HOME)))
# Conda keeps the toolkit's headers under targets/, and cuDNN's in include/.
CUDA_HEADER_FOLDERS := $(wildcard $(CUDA_HOME)/targets/$(shell uname -m)-linux/include $(CUDA_HOME)/include)
CUDA_INCLUDES := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_HEADER_FOLDERS)))
CUDA_LIBRARY_FOLDER := $(firstword $(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib))

# The runtime's version, such as 13000, if the toolkit will do.
CUDA_PROBE := CUDART_VERSION >= 12000 && CUDNN_MAJOR >= 9
CUDA_FOUND := $(if $(NVCC),$(shell printf '\043if $(CUDA_PROBE)\nCUDART_VERSION\n\043endif\n' | \
                $(CC) $(CUDA_INCLUDES) $(CPPFLAGS) -E -P -imacros cuda_runtime_api.h -imacros cudnn_version.h - \
                2>/dev/null | grep -x '[0-9][0-9]*'))

CUDA_HOST_SOURCES := $(wildcard backends/cuda/*.c)
CUDA_KERNEL_SOURCES := $(wildcard backends/cuda/kernels/*.cu)
CUDA_CORE_OBJECTS := $(patsubst %,$(BUILD)/backends/cuda/engine/%.o,$(addprefix base/,error memory reporter text units) \
                                                                    $(addprefix core/,op team tensor))

# Machine code, which serves every later card of the same major version, from the toolkit's oldest card up to Hopper;
# and PTX that the driver compiles for cards after that. Each `arch` is a further pass over the source, so there are few.
HOPPER := -gencode arch=compute_90,code=sm_90
ifeq ($(filter 12%,$(CUDA_FOUND)),)
CUDA_TARGETS ?= -gencode 'arch=compute_75,code=[sm_75,sm_80,compute_75]' $(HOPPER)
else
CUDA_TARGETS ?= -gencode arch=compute_60,code=sm_60 -gencode 'arch=compute_70,code=[sm_70,sm_80,compute_70]' $(HOPPER) \
                -Wno-deprecated-gpu-targets
endif
MODULE_FLAGS := -fPIC -fvisibility=hidden
KERNEL_HOST_FLAGS := $(MODULE_FLAGS) -fno-exceptions -fno-threadsafe-statics

$(BUILD)/backends/cuda/%.o: override CPPFLAGS += $(CUDA_INCLUDES) $(MODULE_FLAGS)

# A cell divides five times for each unit. Doing so to two units in the last place takes no branch.
$(BUILD)/backends/cuda/kernels/cells.o: DIVISION := -prec-div=false

$(BUILD)/backends/cuda/engine/%.o: engine/%.c
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/backends/cuda/kernels/%.o: backends/cuda/kernels/%.cu backends/cuda/build.mk
	@echo "  nvcc  $<"
	@mkdir -p $(@D)
	@$(NVCC) -std=c++17 -O2 --extended-lambda $(CUDA_TARGETS) $(DIVISION) -I. $(if $(WERROR),-Werror all-warnings) \
	         $(addprefix -Xcompiler ,$(KERNEL_HOST_FLAGS)) -MMD -MP -c -o $@ $<

# The runtime is linked in; cuBLAS, cuDNN and NCCL are loaded when needed, from these folders or the system's.
$(BUILD)/trainer-cuda.so: $(call objects_of,$(CUDA_HOST_SOURCES)) $(CUDA_CORE_OBJECTS) \
                          $(CUDA_KERNEL_SOURCES:%.cu=$(BUILD)/%.o)
	@echo "  link  $@"
	@$(LINK) -shared -o $@ $^ -L$(CUDA_LIBRARY_FOLDER) -lcudart_static -lstdc++ -ldl -lrt -lm -Wl,-z,defs \
	         -Wl,--exclude-libs,ALL,--enable-new-dtags,-rpath,'$$ORIGIN:$(CUDA_LIBRARY_FOLDER):/usr/local/cuda/lib64'

$(BUILD)/cuda.skipped:
	@echo "  skip  the GPU module: $(if $(NVCC),it needs CUDA 12 or 13 and cuDNN 9,nvcc was not found) (docs/gpu.md)"
	@mkdir -p $(@D) && touch $@

# The driver cannot share a process with ASan, so sanitized builds have only the tests' stand-in for a GPU.
CUDA_MODULE := $(if $(CUDA_FOUND),$(if $(SANITIZE),,$(BUILD)/trainer-cuda.so))
all: $(if $(CUDA_FOUND),$(CUDA_MODULE),$(BUILD)/cuda.skipped)
UNLINTED += $(if $(CUDA_FOUND),,$(CUDA_HOST_SOURCES))
