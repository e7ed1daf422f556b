/* Passes over the lines at the top of a delimited file that are no rows. */
#pragma once

#include "data/sources/sample.h"

/* Those of `skip_rows`, and Excel's "sep=;" line. Returns what follows "sep=", or 0. */
char preamble_skip(SampleText *text);

/* The text after the lines that start with # at its top, where anything follows them. */
SampleText preamble_after_comments(const SampleText *text);

/* Passes over those lines too, but for a header or rows of data that start with #. Says whether any were. */
bool preamble_skip_comments(SampleText *text, char delimiter);
