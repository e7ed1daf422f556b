# make dist   packs what `make install` installs with the libraries that it needs, to run from any folder
BUNDLE := $(BUILD)/dist/trainer-$(VERSION)-$(shell uname -m)

.PHONY: dist
dist:
	@sh .make/setup build test dist
	@rm -rf $(BUILD)/dist
	@umask 022 && $(MAKE) install $(if $(CUDA_FOUND),install-gpu-tests) PREFIX= DESTDIR=$(BUNDLE)
	@bash .make/bundle $(BUNDLE) $(if $(CUDA_FOUND),bats jq h5dump)
	@tar -C $(BUILD)/dist --owner=0 --group=0 -czf $(BUILD)/$(notdir $(BUNDLE)).tar.gz $(notdir $(BUNDLE))
	@echo "Packed $(BUILD)/$(notdir $(BUNDLE)).tar.gz, $$(du -m $(BUILD)/$(notdir $(BUNDLE)).tar.gz | cut -f1) MiB"
