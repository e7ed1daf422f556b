/* Cells that are lists of tags, such as red;big. */
#pragma once

#include "data/parse/slice.h"
#include "engine/base/options.h"

#define USUAL_TAG_SEPARATORS ";|,"

/* Gives a cell's tags, without the spaces around them or the brackets and quotes that Python or JSON write.
 */
typedef struct {
    Slice rest;
    const char *separator;
    bool quoted; /* the list was in brackets, so its tags may be in quotes */
} TagReader;

TagReader tag_reader_start(Slice cell, const char *separator);
bool tag_reader_next(TagReader *reader, Slice *tag); /* false at the end; it passes over empty tags */

typedef struct {
    const char *example; /* one of the classes that has several tags; NULL if they are no such lists */
    char separator[2];
} TagList;

TagList find_tag_list(TextList classes);

/* Whether spaces part tags in these different cells: the order of their words tells nothing, as a sentence's
 * does. */
bool lists_have_spaced_tags(TextList lists);
