/* `NA` means no value, but it is also Namibia, North America and sodium. */
#pragma once

#include "data/parse/missing.h"
#include "data/table/dictionary.h"

/*
 * Among a column's distinct cells, one that only the usual list makes a gap and that is written as the
 * classes are. It is terminated, and empty if there is none.
 */
Slice find_na_class(const Dictionary *cells, const Missing *missing);
