/* The columns as they were understood. */
#include <string.h>

#include "engine/base/tree_lookup.h"
#include "engine/report/sections.h"

enum { MOST_COLUMNS = 100 }; /* of the targets, and again of the others */

void section_columns(Text *page, const Dataset *dataset)
{
    html_format(page, "<section><h2>Columns");
    if (dataset->dropped)
        html_format(page, " <small>%s example%s dropped</small>", format_count(dataset->dropped).text,
                    dataset->dropped == 1 ? " was" : "s were");
    html_format(page, "</h2>\n<div class=\"card scroll\"><table class=columns>"
                      "<tr><th>name<th>role<th>type<th class=n>width<th class=wide>");
    int64_t seen[2] = {0}, unshown = 0;
    for (int64_t i = 0; i < tree_count(dataset->description); i++) {
        const Tree *column = tree_item(dataset->description, i);
        const bool is_target = strstr(tree_text_at(column, "role", ""), "target") != NULL;
        const char *width = tree_text_at(column, "width", "");
        if (++seen[is_target] > MOST_COLUMNS) {
            unshown++;
            continue;
        }
        html_format(page, "\n<tr class=%s><td>%.80s<td>%s<td>%s<td class=n>%s<td class=dim>%s",
                    is_target ? "target" : "other", column->key, tree_text_at(column, "role", ""),
                    tree_text_at(column, "type", ""), text_equal(width, "0") ? "" : width,
                    tree_text_at(column, "detail", ""));
    }
    html_format(page, "</table></div>\n");
    if (unshown)
        html_format(page, "<p class=dim>And %s more, which <code>trainer check --json</code> lists.</p>\n",
                    format_count(unshown).text);
    html_format(page, "</section>\n");
}
