/* Tells text from other formats, and names those. */
#pragma once

#include "data/parse/slice.h"
#include "engine/base/error.h"

enum { FORMAT_HEAD_BYTES = 1024 };

/* How many different codes below the tab its first bytes hold. Text has none, but for an odd delimiter or
 * cell. */
int format_control_codes(Slice head);

/* Each fails with the name of the format, if the file `name` that starts with `head` is in one. */
bool format_refuse_binary(const char *name, Slice head, Error *error);
bool format_refuse_document(const char *name, Slice head, Error *error); /* XML, HTML or PDF */

/* For a binary file that libmagic does not know: names the format that the end of its name suggests. */
bool format_refuse_unknown(const char *name, Error *error);
