# make install, make uninstall (both obey PREFIX and DESTDIR), make deb, and the generated documents.
PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

MANUAL := share/man/man1/trainer.1
BASH_COMPLETION := share/bash-completion/completions/trainer
# Debian's zsh looks for packages' completions in one folder, and for local ones in another.
ZSH_COMPLETION := share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_trainer

.PHONY: docs install uninstall deb

docs: $(BUILD)/trainer
	$< help --markdown > $(BUILD)/config.md && mv $(BUILD)/config.md docs/config.md

# $(call install_help,FLAGS,FILE)
install_help = $(BUILD)/trainer help $(1) > $(BUILD)/document && \
               install -D -m 644 $(BUILD)/document "$(INSTALL_ROOT)/$(2)"

# The examples keep their places, so that the paths in them still lead to their data.
install: all
	@install -D $(BUILD)/trainer "$(INSTALL_ROOT)/bin/trainer"
	@find $(BUILD) -maxdepth 1 -name 'trainer-*.so' -exec install -D -m 644 -t "$(INSTALL_ROOT)/lib/trainer" {} +
	@$(if $(PARQUET_LIBRARIES),install -m 644 -t "$(INSTALL_ROOT)/lib/trainer" $(PARQUET_LIBRARIES))
	@$(if $(and $(PARQUET_LIBRARIES),$(wildcard $(DUCKDB)/licences)),\
	    install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/trainer/licences" $(wildcard $(DUCKDB)/licences/*))
	@$(call install_help,--man,$(MANUAL))
	@$(call install_help,--completion bash,$(BASH_COMPLETION))
	@$(call install_help,--completion zsh,$(ZSH_COMPLETION))
	@$(call install_help,--schema,share/trainer/schema.json)
	@find README.md LICENSE docs -type f -exec install -D -m 644 {} "$(INSTALL_ROOT)/share/doc/trainer/{}" \;
	@find configs data/samples -name runs -prune -o -type f \
	    -exec install -D -m 644 {} "$(INSTALL_ROOT)/share/trainer/{}" \;
	@echo "Installed $(INSTALL_ROOT)/bin/trainer; the examples are in $(INSTALL_ROOT)/share/trainer/configs"

uninstall:
	rm -f $(foreach file,bin/trainer $(MANUAL) $(BASH_COMPLETION) $(ZSH_COMPLETION),"$(INSTALL_ROOT)/$(file)")
	rm -rf $(foreach folder,lib/trainer share/trainer share/doc/trainer,"$(INSTALL_ROOT)/$(folder)")

deb:
	@sh .make/setup build deb
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/trainer
	@umask 022 && sh .make/deb $(BUILD)/deb $(VERSION)
