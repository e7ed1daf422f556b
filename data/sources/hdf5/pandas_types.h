/* What the numbers in a pandas column stand for. */
#pragma once

#include "data/parse/pickle.h"
#include "data/sources/hdf5/file.h"

typedef struct {
    const char *dtype;       /* as in "datetime64[us]"; may be NULL */
    const Pickled *zone;     /* or NULL */
    const char *gap;         /* the string that stands for none, or NULL */
    const TextList *classes; /* that its codes stand for, or NULL */
    bool numeric_classes;
} PandasType;

/* Makes the offer read as the column does in the frame's CSV file, or refuses it. */
void pandas_apply_type(Hdf5File *file, PandasType type, SourceColumn *source_column);
