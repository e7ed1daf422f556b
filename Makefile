# make        builds build/trainer, and the GPU, MPI and video modules where their toolkits are found
# make demo   installs missing packages, builds, then trains and evaluates an example
# make test   installs missing packages, builds, and runs the tests
# make lint   checks formatting, static analysis and the include rule
#
# SANITIZE=1 builds into build/sanitize with ASan and UBSan, and SANITIZE=threads into build/threads with
# ThreadSanitizer. A folder with special needs has a build.mk.

VERSION := 0.1.0
FINDS_RACES := $(filter threads,$(SANITIZE))
BUILD ?= build$(if $(FINDS_RACES),/threads,$(if $(SANITIZE),/sanitize))
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

PACKAGES := $(shell sed -n 's/^build .* library://p' .make/packages)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 \
            -Wno-format-truncation -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),$(if $(FINDS_RACES),-fsanitize=thread,\
                                   -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all))

CFLAGS ?= $(if $(SANITIZE),-O1 -g1 -fno-omit-frame-pointer,-O2 -g1)
INCLUDES := -I. -I$(BUILD)/generated -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DH5_USE_110_API \
            -DTRAINER_VERSION='"$(VERSION)"' \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
COMPILE = $(CC) -std=c11 -pthread -fno-math-errno -fopenmp-simd $(TUNING) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(SANITIZERS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZERS) $(LDFLAGS) -Wl,--as-needed
LIBRARIES := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lcsv -lresolv -ldl -lm

VIDEO_SOURCES := $(wildcard data/images/ffmpeg/*.c)
PARQUET_SOURCES := $(wildcard data/sources/duckdb/*.c)
sources_in = $(filter-out $(VIDEO_SOURCES) $(PARQUET_SOURCES),$(sort $(shell find $(1) -name '*.c' 2>/dev/null)))
objects_of = $(patsubst %.c,$(BUILD)/%.o,$(1))

# On x86, GCC clears and copies structs with `rep`, which takes longer to start than a call takes to finish.
CALLS_MEMSET := $(shell $(CC) -mstringop-strategy=libcall -E - </dev/null >/dev/null 2>&1 && echo yes)
$(BUILD)/data/%.o $(BUILD)/engine/%.o $(BUILD)/backends/cpu/%.o: TUNING := $(if $(CALLS_MEMSET),-mstringop-strategy=libcall)

LIBRARY_OBJECTS := $(call objects_of,$(call sources_in,engine data backends/cpu) $(wildcard backends/*.c))
COMMAND_OBJECTS := $(call objects_of,$(call sources_in,cmd))

.PHONY: all demo clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/trainer

include $(wildcard backends/*/build.mk data/*/*/build.mk engine/*/build.mk engine/*/*/build.mk tests/*/build.mk .make/*.mk)

# A make of its own, because this one asked pkg-config before anything was installed.
demo:
	@sh .make/setup build
	@$(MAKE) all
	$(BUILD)/trainer fit configs/fruit.yaml --output $(BUILD)/demo --restart
	$(BUILD)/trainer eval $(BUILD)/demo

$(BUILD)/trainer: $(COMMAND_OBJECTS) $(BUILD)/libtrainer.a
	@echo "  link  $@"
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/libtrainer.a: $(LIBRARY_OBJECTS)
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/packages.found: .make/packages
	@CC="$(CC)" CPPFLAGS="$(CPPFLAGS)" sh .make/setup --check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c | $(BUILD)/packages.found
	@printf '  %-5s %s\n' $(or $(VERB),cc) $<
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

clean:
	rm -rf build

-include $(shell find $(addprefix $(BUILD)/,cmd engine data backends tests generated) -name '*.d' 2>/dev/null)
