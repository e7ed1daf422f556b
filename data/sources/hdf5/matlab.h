/* The variables of a MATLAB 7.3 file, whose axes HDF5 sees in reverse. */
#pragma once

#include "data/sources/hdf5/file.h"

typedef struct {
    int64_t rows, last; /* the sizes of MATLAB's first and last axes */
    int rank;
    bool is_vector;
} MatlabSize;

/* Start it with the first two. */
typedef struct {
    Hdf5File *file;
    const char *path;
    LIST(MatlabSize) variables; /* a vector has its length on both axes */
} MatlabGroup;

typedef struct {
    bool reversed;
    const char *refusal;
} MatlabLayout;

/* Of a dataset in the group. It is zeroed for one that is not MATLAB's. */
MatlabLayout matlab_layout(MatlabGroup *group, const char *path);
