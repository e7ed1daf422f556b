# make dist   packs what `make install` installs with the libraries that it needs, to run from any folder
# With CUDA it also writes gpu-bundle.tar.gz: the same without Parquet, to stay under 40 MiB.
BUNDLE := $(BUILD)/dist/trainer-$(VERSION)-$(shell uname -m)

# $(call pack,NAME,FLAGS FOR TAR)
pack = tar -C $(BUILD)/dist --owner=0 --group=0 $(2) -czf $(BUILD)/$(1).tar.gz $(notdir $(BUNDLE)) && \
       echo "Packed $(BUILD)/$(1).tar.gz, $$(du -m $(BUILD)/$(1).tar.gz | cut -f1) MiB"

.PHONY: dist
dist:
	@sh .make/setup build test dist
	@rm -rf $(BUILD)/dist
	@umask 022 && $(MAKE) install $(if $(CUDA_FOUND),install-gpu-tests) PREFIX= DESTDIR=$(BUNDLE)
	@bash .make/bundle $(BUNDLE) $(if $(CUDA_FOUND),bats jq h5dump)
	@$(call pack,$(notdir $(BUNDLE)))
	@$(if $(CUDA_FOUND),$(call pack,gpu-bundle,$(foreach file,trainer-parquet.so $(notdir $(PARQUET_LIBRARIES)),--exclude=$(file))))
