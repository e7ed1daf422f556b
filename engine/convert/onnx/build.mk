# The C structs of ONNX's messages are generated from the onnx.proto that the system's package holds.
ONNX_PROTO ?= $(firstword $(wildcard $(addsuffix /onnx/onnx.proto,/usr/local/include /usr/include \
                                                                   /usr/lib/python3/dist-packages)))
ONNX_STRUCTS := $(BUILD)/generated/onnx.pb-c

LIBRARY_OBJECTS += $(ONNX_STRUCTS).o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: | $(BUILD)/packages.found
	@echo "  proto $(ONNX_PROTO)"
	@mkdir -p $(@D)
	@protoc-c --proto_path=$(dir $(ONNX_PROTO)) --c_out=$(@D) $*.proto

$(ONNX_STRUCTS).o: $(ONNX_STRUCTS).c
	@$(COMPILE) -c -o $@ $<

$(call objects_of,$(wildcard engine/convert/onnx/*.c tests/unit/test_onnx.c)): $(ONNX_STRUCTS).h
