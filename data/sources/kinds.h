/* The kinds of source. */
#pragma once

#include "data/sources/source.h"

extern const SourceKind folder_source, parquet_source, query_source, sqlite_source, xlsx_source, npz_source,
    hdf5_source, numpy_source, lines_source, delimited_source;

/* One file whose columns, named by `names`, come from one of the `entries` each. It closes them. */
SourceFile *zipped_file_new(Region *region, TextList names, SourceFileList entries, Error *error);
bool zipped_file_start(SourceFile *file, Region *region, TextList names, SourceFileList entries,
                       Error *error);
