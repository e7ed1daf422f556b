/* Sample sentences of a model that writes text. */
#include "engine/report/sections.h"

void section_translations(Text *page, Translations translations, int field)
{
    int count = 0;
    for (int64_t i = 0; i < translations.count; i++)
        count += translations.items[i].field == field;
    html_format(page, "<div class=card><h3>Samples <small>the first %d</small></h3>\n", count);
    for (int64_t i = 0; i < translations.count; i++) {
        const Translation *sample = &translations.items[i];
        if (sample->field != field)
            continue;
        const bool exact = text_equal(sample->reference, sample->written);
        html_format(page, "<dl>");
        if (sample->source)
            html_format(page, "<dt>input<dd class=dim dir=auto>%s", sample->source);
        html_format(page, "<dt>true<dd dir=auto>%s<dt>model<dd dir=auto><b>%s</b>", sample->reference,
                    sample->written);
        if (exact)
            html_format(page, " <span class=\"badge good\">exact</span>");
        html_format(page, "</dl>\n");
    }
    html_format(page, "</div>\n");
}
