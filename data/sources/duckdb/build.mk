# The Parquet module, built where a folder has duckdb.h and libduckdb.so, as .make/setup leaves them. DUCKDB= goes without.
DUCKDB ?= build/duckdb
DUCKDB_FOUND := $(if $(DUCKDB),$(wildcard $(DUCKDB)/duckdb.h))
PARQUET_LIBRARIES := $(if $(DUCKDB_FOUND),$(addprefix $(BUILD)/,$(notdir $(wildcard $(DUCKDB)/lib*.so*))))
PARQUET_BASE := $(patsubst %,$(BUILD)/data/sources/duckdb/base/%.o,error memory text)

$(BUILD)/data/sources/duckdb/%.o: override CPPFLAGS += -fPIC -fvisibility=hidden -isystem $(DUCKDB)

$(BUILD)/data/sources/duckdb/base/%.o: engine/base/%.c
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(PARQUET_LIBRARIES): $(BUILD)/%: $(DUCKDB)/%
	@mkdir -p $(@D) && cp --remove-destination $< $@

$(BUILD)/trainer-parquet.so: $(call objects_of,$(PARQUET_SOURCES)) $(PARQUET_BASE) $(PARQUET_LIBRARIES)
	@echo "  link  $@"
	@$(LINK) -shared -Wl,-rpath,'$$ORIGIN' -o $@ $(filter %.o,$^) -L$(BUILD) -lduckdb -lm

$(BUILD)/parquet.skipped:
	@echo "  skip  the Parquet module: DuckDB was not found, which 'sh .make/setup' downloads (docs/sources.md)"
	@mkdir -p $(@D) && touch $@

all: $(BUILD)/$(if $(DUCKDB_FOUND),trainer-parquet.so,parquet.skipped)
UNLINTED += $(if $(DUCKDB_FOUND),,$(PARQUET_SOURCES))
