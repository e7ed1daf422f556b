/* Rows that a caller holds in memory, as a source. */
#pragma once

#include "data/table/table.h"
#include "engine/core/rows.h"

SourceFile *given_source_open(const Rows *rows, Region *region);

/* Other rows of the same columns, among which are no arrays. */
void given_source_change_rows(SourceFile *file, const Rows *rows);

/* Whether the cells of a column of files stand for their bytes, and so must never be taken for paths. */
static inline bool given_holds_files(const Table *table)
{
    return table->given && !table->given->is_piped;
}

/*
 * Such a cell holds a name that we made: "#ROW", whose frames, if it is a list, are "#ROW/0" and so on. There
 * are 0 files under any other name. A file is its text, which is empty if there is none.
 */
int64_t given_file_count(const Column *column, const char *name);
bool given_is_list(const Column *column, const char *name);
Slice given_file(const Column *column, const char *name);
