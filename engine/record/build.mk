# The C structs of TensorBoard's events are generated from tensorboard.proto.
EVENT_STRUCTS := $(BUILD)/generated/engine/record/tensorboard.pb-c

LIBRARY_OBJECTS += $(EVENT_STRUCTS).o

$(BUILD)/generated/engine/%.pb-c.c $(BUILD)/generated/engine/%.pb-c.h: engine/%.proto | $(BUILD)/packages.found
	@echo "  proto $<"
	@mkdir -p $(@D)
	@protoc-c --c_out=$(BUILD)/generated $<

$(EVENT_STRUCTS).o: $(EVENT_STRUCTS).c
	@$(COMPILE) -c -o $@ $<

$(BUILD)/engine/record/tensorboard.o: $(EVENT_STRUCTS).h
