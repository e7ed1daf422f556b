# make test-interop      checks import against Keras 2 and 3, and export against ONNX Runtime
# make import-fixtures   makes again the Keras files that tests/cli/import.bats reads
#
# Both install what they need into virtual environments, unless INTEROP_VENV and KERAS2_VENV name existing ones.
# An empty KERAS2_VENV leaves Keras 2 out. LARGE=1 adds keras.applications, and an export past 2 GB,
# which takes 5 GB of memory and of disk.
# TORCH=1 adds the features of real backbones against timm and Transformers, which downloads PyTorch and 2 GB of models.
PYTHON ?= python3
INTEROP := build/interop
INTEROP_VENV ?= $(INTEROP)/venv
KERAS2_VENV ?= $(INTEROP)/venv-keras2
KERAS_MODELS := $(INTEROP)/keras3 $(if $(KERAS2_VENV),$(INTEROP)/keras2)
TORCH_VENV ?= $(INTEROP)/venv-torch
TORCH_FEATURES := $(if $(TORCH),$(INTEROP)/features)

.PHONY: test-interop import-fixtures

test-interop: $(BUILD)/trainer $(KERAS_MODELS:%=%/cases.json) $(TORCH_FEATURES:%=%/cases.json)
	@TRAINER=$< TORCH_FEATURES=$(TORCH_FEATURES) KERAS_MODELS="$(KERAS_MODELS)" LARGE=$(LARGE) \
	    $(INTEROP_VENV)/bin/python -B -m unittest discover --verbose --start-directory tests/interop

$(INTEROP)/venv/pyvenv.cfg: tests/interop/requirements.txt
$(INTEROP)/venv-keras2/pyvenv.cfg: tests/interop/requirements-keras2.txt
$(INTEROP)/venv-torch/pyvenv.cfg: tests/interop/requirements-torch.txt
$(INTEROP)/venv/pyvenv.cfg $(INTEROP)/venv-keras2/pyvenv.cfg $(INTEROP)/venv-torch/pyvenv.cfg:
	@echo "Installing $< into $(@D)"
	@$(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet --no-compile --requirement $<

$(INTEROP)/keras3/cases.json: $(INTEROP_VENV)/pyvenv.cfg
$(INTEROP)/keras2/cases.json: $(KERAS2_VENV)/pyvenv.cfg
# Under JAX, Keras 3 would spend most of its time compiling each small operation.
$(INTEROP)/keras%/cases.json: tests/interop/keras_models.py tests/interop/keras_sequences.py tests/interop/keras_typical.py
	@echo "Saving models with Keras $*"
	@KERAS_BACKEND=numpy TF_CPP_MIN_LOG_LEVEL=3 $(dir $(filter %.cfg,$^))bin/python -B $< $(@D)

$(INTEROP)/features/cases.json: tests/interop/torch_features.py $(TORCH_VENV)/pyvenv.cfg
	@echo "Computing features with timm and Transformers"
	@$(TORCH_VENV)/bin/python $< $(@D)

IMPORT_FIXTURES := keras2/two_inputs.h5 keras2/two_inputs.data.h5 keras2/nested.h5 keras2/nested.data.h5 \
                   keras3/two_inputs.keras keras3/two_inputs.data.h5 keras3/logits.keras keras3/logits.data.h5 \
                   keras3/time_distributed.h5 keras3/time_distributed.data.h5 keras3/open_steps.keras \
                   keras3/open_steps.data.h5 keras3/open_pair.keras keras3/open_pair.data.h5 keras3/threshold.keras \
                   keras3/seq2seq.keras keras3/seq2seq.data.h5 \
                   keras2/tagger.h5 keras2/tagger.data.h5 keras2/first_keras_2.h5 keras2/first_keras_2.data.h5 \
                   keras2/cudnn.h5 keras2/cudnn.data.h5 keras2/transfer_resnet50.h5 keras2/transfer_resnet50.data.h5 \
                   keras2/trained.data.h5 keras2/trained.saved/keras_metadata.pb keras2/trained.saved/variables/* \
                   keras2/two_inputs.saved/keras_metadata.pb keras2/two_inputs.saved/variables/*

import-fixtures: $(KERAS_MODELS:%=%/cases.json)
	$(KERAS2_VENV)/bin/python -B tests/interop/keras_trained.py $(INTEROP)/keras2
	cd $(INTEROP) && cp --parents $(IMPORT_FIXTURES) $(CURDIR)/tests/fixtures/import
