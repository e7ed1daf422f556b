/* What the files behind engine/core/drift.h share. docs/model-file.md gives the format of a profile. */
#pragma once

#include <float.h>
#include <math.h>

#include "data/preprocess/preprocessor.h"
#include "engine/core/drift.h"

/* What stands for a cell in its column's histogram. */
typedef enum {
    MEASURE_VALUE,
    MEASURE_CLASS,
    MEASURE_LENGTH, /* of text, in characters */
    MEASURE_MEAN,   /* of an array or an image */
    MEASURE_STEPS,  /* of a sequence of either */
    MEASURE_GAPS,   /* nothing: there is one bin */
} Measure;

/* Why a column's values are bound to move, so that only its gaps are compared. */
typedef enum {
    MOVES_NOT,
    MOVES_AS_TIME,
    MOVES_AS_COUNTER,
    MOVES_AS_ID,
    MOVES_AS_LEVEL,
    MOVES_AS_SERIES
} Movement;

extern const char *const measure_words[];

enum { DRIFT_PROFILE_FORMAT = 1 };
enum { DECILES = 9, NAMED_CLASSES = 20, HASHED_BINS = 8, MAX_DRIFT_BINS = NAMED_CLASSES + HASHED_BINS };

/* How a column is cut into bins. */
typedef struct {
    const char *name;    /* in the source */
    const char *feature; /* that reads it */
    Measure measure;
    Movement movement;
    /* Floats, so that a number falls alike whether or not its source stored it as one. */
    float least, most, edges[2 * DECILES]; /* a value that stands twice has a bin of its own */
    int edge_count;
    TextList classes; /* a bin each; all others share HASHED_BINS */
    bool is_series;   /* it tells a window's series apart, and no feature reads it */
    TextList series;  /* all that it had, unless it moves */
} Binning;

/* Each row counts in one of `gaps`, `unreadable` and `bins`. */
typedef struct {
    int64_t gaps, unreadable, bins[MAX_DRIFT_BINS];
    int64_t outside;       /* rows beyond the range */
    int64_t unseen, words; /* rows with a new class; or new words, and all words */
} ColumnCounts;

/* A column of the source, with the table's feature that reads it. */
typedef struct {
    const Feature *feature;
    const Column *column;
} Probe;

typedef struct {
    Binning binning;
    ColumnCounts training;
    int64_t member, feature, operand; /* where to find its Probe; the last is -1 without a formula */
    int64_t series_place;             /* in their stead: its place in the window's `series` */
    Dictionary known;                 /* the classes or words of all members */
} ProfiledColumn;

struct DriftProfile {
    Region region;
    PreprocessorList preprocessors;
    LIST(ProfiledColumn) columns;
};

/* drift_measure.c: a Dataset.profile, from the table's plan once its splits are drawn. */
Tree *drift_profile_measure(const Plan *plan, bool trains_on_validation);

/* drift_profile.c */
Tree *drift_column_write(Region *region, const Binning *binning, const ColumnCounts *counts);

/* drift_cells.c: what training rows and later ones go through alike. */

Measure probe_measure(Probe probe);

/* Reads a column of a window's `series` as a category would, and leaves its table as it is. */
typedef struct {
    Region region;
    Table overlay;
    Feature feature;
} SeriesProbe;

bool series_probe_open(SeriesProbe *probe, Column *column, Error *error); /* close it even if this fails */
void series_probe_close(SeriesProbe *probe);

typedef struct {
    Probe probe;
    Measure measure;
    TextScan source;
    Scan cells, lengths, marks;
} ProbeScan;

#define READING_GAP NAN
#define READING_UNREADABLE INFINITY

static inline float reading_as_float(double reading)
{
    return (float)(reading > FLT_MAX ? FLT_MAX : reading < -FLT_MAX ? -FLT_MAX : reading);
}

ProbeScan probe_scan_start(Probe probe, Measure measure);
double probe_scan_at(ProbeScan *scan, int64_t row); /* for a class, its code in category_values */
void probe_scan_finish(ProbeScan *scan);

int binning_count(const Binning *binning);
int binning_place_class(const Binning *binning, Slice name);
void counts_add(ColumnCounts *counts, const Binning *binning, double reading); /* of anything but a class */

/* The name of a category's value, under which the spellings of a number are one. It may lie in `room`. */
Slice probe_class_name(Probe probe, Slice text, Label *room);

struct DriftTally {
    const DriftProfile *profile;
    int64_t rows, unusable;
    ColumnCounts columns[];
};
