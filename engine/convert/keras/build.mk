# The C structs of a SavedModel's messages are generated from tensorflow.proto, by the rule of engine/record.
TENSORFLOW_STRUCTS := $(BUILD)/generated/engine/convert/keras/tensorflow.pb-c
SAVED_MODEL_OBJECTS := $(BUILD)/engine/convert/keras/bundle.o $(BUILD)/engine/convert/keras/saved_model.o

LIBRARY_OBJECTS += $(TENSORFLOW_STRUCTS).o

$(TENSORFLOW_STRUCTS).o: $(TENSORFLOW_STRUCTS).c
	@$(COMPILE) -c -o $@ $<

$(SAVED_MODEL_OBJECTS): $(TENSORFLOW_STRUCTS).h
