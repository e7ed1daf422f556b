/* The inside of a RowReader, for the files of this folder. */
#pragma once

#include "data/preprocess/prepared_table.h"
#include "engine/core/rows.h"

typedef struct {
    RowReader base;
    PreparedTable *pattern;
    bool decimal_comma;     /* as the settings say, or else as in training */
    Dictionary names;       /* by column */
    Dictionary small_names; /* in small letters */
    IntegerList by_small_name;
} Reader;

static inline const Reader *reader_of(const Rows *rows)
{
    return (const Reader *)rows->reader;
}

/* Empty if the name is too long to be worth trying in another case. */
Label name_in_small_letters(Slice name);
