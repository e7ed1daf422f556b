# The page's script and style sheet become the bytes of C arrays.
$(BUILD)/generated/serve_page.%.inc: engine/serve/page.%
	@mkdir -p $(@D)
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/engine/serve/page.o: $(BUILD)/generated/serve_page.js.inc $(BUILD)/generated/serve_page.css.inc
