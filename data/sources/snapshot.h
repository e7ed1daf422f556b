/*
 * Typed rows that are read once, from a source that is costly or unsafe to read again, and kept by column for
 * the table to load. They lie in a Storage, so all but the first few megabytes are on disk.
 */
#pragma once

#include "data/sources/source.h"

typedef struct Snapshot Snapshot;

/* `name` is for messages. Whatever happens, end the filling with snapshot_finish. */
Snapshot *snapshot_new(Region *region, Storage *storage, const char *name);

/* Columns count from 0. snapshot_column finds one by name, or adds it. */
int64_t snapshot_add_column(Snapshot *snapshot, const char *name);
int64_t snapshot_column(Snapshot *snapshot, const char *name);
void snapshot_refuse(Snapshot *snapshot, int64_t column, const char *reason);
void snapshot_state_text(Snapshot *snapshot, int64_t column); /* see SourceColumn.states_text */

/* Cells of the current row. Those that are not put are null. */
void snapshot_put_text(Snapshot *snapshot, int64_t column, Slice text);
void snapshot_put_number(Snapshot *snapshot, int64_t column, double value);
void snapshot_put_integer(Snapshot *snapshot, int64_t column, int64_t value);
void snapshot_put_boolean(Snapshot *snapshot, int64_t column, bool value);
void snapshot_put_array(Snapshot *snapshot, int64_t column, Shape shape, const double *values);
void snapshot_put_fault(Snapshot *snapshot, const char *reason); /* makes it a bad row */

/* `line` is where the row stood in its file, or 0 if rows are just counted. */
bool snapshot_end_row(Snapshot *snapshot, int64_t line, Error *error);
bool snapshot_finish(Snapshot *snapshot, Error *error);

int64_t snapshot_rows(const Snapshot *snapshot);

/* Makes the file read from it, and fills in what its column shows of one of the file's. */
void snapshot_attach(const Snapshot *snapshot, SourceFile *file);
void snapshot_describe(const Snapshot *snapshot, int64_t column, const CsvOptions *csv,
                       SourceColumn *source_column);

/* Both, for a file that takes all its columns. */
void snapshot_offer(const Snapshot *snapshot, SourceFile *file, const char *folder,
                    const SourceContext *context);
