# The Parquet module, built where .make/setup has put Apache Arrow and there is a C++ compiler. ARROW= goes without.
ARROW ?= build/arrow
ARROW_LIBRARIES := $(if $(ARROW),$(if $(shell command -v $(CXX)),$(wildcard $(ARROW)/lib*.so.*)))
PARQUET_LIBRARIES := $(addprefix $(BUILD)/,$(notdir $(ARROW_LIBRARIES)))
PARQUET_OBJECT := $(BUILD)/data/sources/parquet/arrow.o

# No sanitizer: Arrow's own code has none, and its headers assume that both sides agree.
$(PARQUET_OBJECT): data/sources/parquet/arrow.cc $(ARROW_LIBRARIES)
	@echo "  c++   $<"
	@mkdir -p $(@D)
	@$(CXX) -std=c++20 -O2 -DNDEBUG -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow -Wno-missing-field-initializers \
	    $(if $(WERROR),-Werror) -I. -isystem $(ARROW)/include -DTRAINER_VERSION='"$(VERSION)"' -MMD -MP -c -o $@ $<

$(PARQUET_LIBRARIES): $(BUILD)/%: $(ARROW)/%
	@mkdir -p $(@D) && cp --remove-destination $< $@

$(BUILD)/trainer-parquet.so: $(PARQUET_OBJECT) $(PARQUET_LIBRARIES)
	@echo "  link  $@"
	@$(CXX) -shared $(LDFLAGS) -Wl,-rpath,'$$ORIGIN' -o $@ $^

$(BUILD)/parquet.skipped:
	@echo "  skip  the Parquet module: it needs g++ and Apache Arrow, which 'sh .make/setup' gets"
	@mkdir -p $(@D) && touch $@

all: $(BUILD)/$(if $(ARROW_LIBRARIES),trainer-parquet.so,parquet.skipped)
