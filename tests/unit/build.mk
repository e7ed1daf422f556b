# Each tests/unit/test_NAME.c is one cmocka program, linked with whatever it uses of tests/support.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/libsupport.a: $(call objects_of,$(call sources_in,tests/support))
	@mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libtrainer.a
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/tests/unit/test_hub: LIBRARIES += -lmicrohttpd
