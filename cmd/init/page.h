/* Writes a config line by line, with comments, which a YAML emitter cannot do. */
#pragma once

#include "engine/base/options.h"
#include "engine/base/text.h"

typedef struct {
    Region *region;
    Text text;
} Page;

/*
 * `comment` may be NULL, and may hold any bytes. Users' text in the line must come from the functions below.
 */
void page_line(Page *page, const char *comment, const char *format, ...) PRINTF_LIKE(3);
void page_comment(Page *page, const char *comment);

/* `start`, and then the names as a list that wraps. */
void page_names(Page *page, const char *start, TextList names);

/* Both give YAML on one line that reads back the same, as a key, a value or an item between brackets. */
const char *page_text(Page *page, const char *text);
const char *page_tree(Page *page, const Tree *tree);
