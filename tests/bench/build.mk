# `make bench` runs every benchmark, one after another; `make bench-steps` and its like run one.
# PEERS names a virtual environment that already has the peers, and TABLES a folder with UCI's own files.
BENCH := $(BUILD)/bench
PEERS ?= $(BENCH)/peers
TABLES ?= $(BENCH)/tables
BENCHMARKS := steps jobs int8 mobilenet ranks csv large tables tuning forecasts series
BENCH_DEVICE = $(if $(shell $(BUILD)/trainer devices --json | grep '"cuda:0"'),cuda,cpu)
peer_python = PYTHONDONTWRITEBYTECODE=1 $(PEERS)/bin/python tests/bench/$(1)
benchmark = $(call peer_python,$(1)) $(abspath $(BUILD)/trainer)

.PHONY: bench real-tables bench-tools bench-startup bench-checkpoint $(BENCHMARKS:%=bench-%)

bench:
	@status=0; for name in startup checkpoint serve $(BENCHMARKS); do $(MAKE) bench-$$name || status=1; done; exit $$status

$(BENCHMARKS:%=bench-%): bench-tools $(PEERS)

bench-tools: all
	@sh .make/setup bench

bench-startup: bench-tools
	@bash tests/bench/startup.sh $(abspath $(BUILD)/trainer)

bench-checkpoint: all
	@bash tests/bench/checkpoint.sh $(BUILD)/trainer

bench-steps: $(BENCH)/workloads
	@$(call benchmark,steps.py) $(BENCH)/workloads --device $(BENCH_DEVICE) $(WORKLOADS)

bench-jobs: $(TABLES)
	@$(call benchmark,whole_jobs.py) $(TABLES)

bench-int8:
	@$(call benchmark,int8.py)

bench-mobilenet:
	@$(call benchmark,mobilenet.py)

bench-ranks: $(BENCH)/workloads
	@$(call benchmark,ranks.py) $(BENCH)/workloads

bench-csv: $(BUILD)/load-table
	@$(call benchmark,csv_speed.py)

bench-large:
	@$(call benchmark,large_data.py)

bench-tables bench-tuning bench-forecasts: real-tables

real-tables:
	@sh .make/setup tables

bench-tables:
	@$(call benchmark,tables.py) $(BENCH)/real-tables $(if $(UCI),--uci $(UCI))
	@$(call benchmark,tables.py) $(BENCH)/real-tables --kept-back

bench-tuning:
	@$(call benchmark,tuning.py) $(BENCH)/real-tables

bench-forecasts:
	@$(call benchmark,forecasts.py) $(BENCH)/real-series $(if $(UCI),--uci $(UCI))

bench-series:
	@$(call benchmark,many_series.py)

# Not a part of `make bench`: PHOTOS names the folder of the Sign Language Digits Dataset.
.PHONY: bench-signs
bench-signs: $(PEERS)
	@sh .make/setup video signs
	@$(MAKE) bench-tools
	@$(call benchmark,signs.py) "$(PHOTOS)" $(BENCH)/signs

$(BENCH)/peers: | bench-tools
	@echo "Installing the peers of tests/bench/requirements.txt into $@"
	@python3 -m venv $@ && $@/bin/pip install --quiet --requirement tests/bench/requirements.txt \
	    $(if $(filter cuda,$(BENCH_DEVICE)),'jax[cuda13]') || { rm -rf $@; false; }

# Beside the program, where the modules are.
$(BUILD)/load-table: $(BUILD)/tests/bench/load_table.o $(BUILD)/libtrainer.a
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/bench/workloads/make_data: %: %.o $(BUILD)/libtrainer.a
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(BENCH)/workloads: tests/bench/workloads/make_data.c | $(BUILD)/tests/bench/workloads/make_data
	@mkdir -p $(@D) && $| $@.part && rm -rf $@ && mv $@.part $@

$(BENCH)/tables: tests/bench/jobs/make_tables.py | $(PEERS)
	@$(call peer_python,jobs/make_tables.py) $@.part && rm -rf $@ && mv $@.part $@
