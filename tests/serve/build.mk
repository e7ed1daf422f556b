# make test-serve    talks to a server with tritonclient, MLflow's payloads, promtool and Chromium
# make soak-serve    holds 64 connections through 100 publishes and rollbacks
# make bench-serve   times it beside FastAPI with ONNX Runtime
#
# The first needs promtool in PATH. It is not installed here, since its Debian package starts a daemon.
# All stay on loopback, and end by themselves. SERVE_VENV names a virtual environment that has requirements.txt.
SERVE_VENV ?= build/serve/venv
SERVE_PYTHON = TRAINER=$(abspath $(BUILD)/trainer) PYTHONPATH=. $(SERVE_VENV)/bin/python -B

.PHONY: test-serve soak-serve bench-serve

test-serve: all $(SERVE_VENV)/pyvenv.cfg
	@sh .make/setup clients
	@$(SERVE_PYTHON) -m unittest --verbose tests/serve/test_clients.py

soak-serve: all $(SERVE_VENV)/pyvenv.cfg
	@$(SERVE_PYTHON) tests/serve/soak.py

bench-serve: all $(SERVE_VENV)/pyvenv.cfg
	@sh .make/setup bench
	@$(SERVE_PYTHON) tests/serve/bench.py

build/serve/venv/pyvenv.cfg: tests/serve/requirements.txt
	@echo "Installing $< into $(@D)"
	@python3 -m venv $(@D) && $(@D)/bin/pip install --quiet --requirement $< || { rm -rf $(@D); false; }

# The request's parsers and writers, with no model behind them.
$(BUILD)/tests/fuzz/fuzz_request: $(call objects_of,engine/report/html.c \
    $(addprefix engine/serve/,routes.c arguments.c request_rows.c route_predict.c route_infer.c input_tensors.c metrics.c page.c recent_rows.c) \
    $(addprefix engine/predict/,rows_json.c answer_text.c answer_table.c answers_csv.c answers_json.c csv_writer.c))
