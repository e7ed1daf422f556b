/* JSON as a source: an object a line, objects one after another, or an array of objects. */
#pragma once

#include "data/sources/text_file.h"

/* Whether text that starts so, in a file of this name, is JSON. With `needs_name`, only if that says so. */
bool json_rows_start(Slice head, const char *name, bool needs_name);

/* Reads the text to its end, and makes the file's columns of the keys of all its rows. */
bool json_rows_read(SourceFile *file, TextFile *text, const char *folder, const SourceContext *context,
                    Error *error);
