/*
 * Fitted encoders as plain tables and numbers, for an exporter to rebuild in another runtime. data/ defines
 * the function. Each transform takes one row's cells to a stretch of an input.
 */
#pragma once

#include "engine/core/arithmetic.h"
#include "engine/core/dataset.h"

/* A column of the source. It is text unless some encoder reads it as a number. */
typedef struct {
    const char *name;
    bool is_text;
} RawColumn;

/* A column, and what stands for no value in it besides NAN and empty text. */
typedef struct {
    int64_t column;
    TextList gap_words; /* in any letter case */
    NumberList gap_values;
} RawCell;

/* (value - shift) / spread, after filling gaps and then perhaps log1p. */
typedef struct {
    double filler, shift, spread;
    double above, below; /* a row whose value is not between them has no answer */
    double limit;        /* unless 0, x then becomes x / sqrt(1 + (x / limit)^2) */
    bool logarithmic;
    bool flags_gaps; /* a second value is 1 at a gap */
    bool drops_gaps; /* a row with a gap has no answer */
} NumberTransform;

typedef struct {
    NumberList edges;
    bool closed_left, cumulative;
} BinsTransform;

enum { PAIR_KEY_FACTOR = 10000000 }; /* part of the model file's format */

/* Target statistics by a class's code, or by partner's code * PAIR_KEY_FACTOR + code. */
typedef struct {
    const char *partner; /* an earlier transform of the same member, or NULL */
    IntegerList keys;
    int64_t width;
    const float *rows; /* one for each key, and a last one for all others */
} StatisticTable;

typedef LIST(StatisticTable) StatisticTables;

typedef enum { CLASSES_ONE_HOT, CLASSES_INDEX, CLASSES_STATISTICS } ClassEncoding;

/*
 * A cell's code is that of its trimmed text, or else that of its number if it has no leading zero, or else
 * `gap` if it is one, or else `unseen`.
 */
typedef struct {
    TextList texts;
    NumberList numbers;
    IntegerList text_codes, number_codes;
    int64_t gap, unseen;
    ClassEncoding encoding;
    int64_t first_index;
    StatisticTables statistics;
} ClassTransform;

enum { WRITTEN_YEAR, WRITTEN_MONTH, WRITTEN_DAY, WRITTEN_HOUR, WRITTEN_MINUTE, WRITTEN_FIELDS };
enum { MOST_SEPARATORS = 5 }; /* of one kind in a date */
#define DATE_SEPARATORS "-/.,:TZ+"

/*
 * One way to write a date. Cut at spaces and DATE_SEPARATORS, the text has some whole numbers. Each field is
 * the one at its place (from 1; 0 for none) / divisor % modulus + usual.
 */
typedef struct {
    const char *pattern; /* a regular expression, in RE2's syntax */
    int64_t places[WRITTEN_FIELDS], divisors[WRITTEN_FIELDS], moduli[WRITTEN_FIELDS], usual[WRITTEN_FIELDS];
} DateSpelling;

typedef LIST(DateSpelling) DateSpellings;

typedef enum {
    CALENDAR_MONTH,
    CALENDAR_DAY,
    CALENDAR_WEEKDAY,
    CALENDAR_HOUR,
    CALENDAR_QUARTER_HOUR,
    CALENDAR_MINUTE,
    CALENDAR_TIME,        /* from -2 at the earliest minute to 2 at the latest, and level beyond */
    CALENDAR_TIME_OF_YEAR /* a sine and a cosine for each count of cycles in a year */
} CalendarPart;

typedef enum { DATES_SPELT, DATES_UNIX_TIME, DATES_SPREADSHEET } DateForm;

/* All zeros at a gap. */
typedef struct {
    DateForm form;
    DateSpellings spellings;  /* a month may also be named, and an hour be followed by AM or PM */
    IntegerList parts, sizes; /* CalendarPart, and how many values those before CALENDAR_TIME take */
    bool cyclic;              /* these are a sine and a cosine, and not one-hot */
    int64_t earliest, latest; /* in minutes from 1970 */
    IntegerList yearly_cycles;
} DateTransform;

typedef enum { TRANSFORM_NUMBER, TRANSFORM_BINS, TRANSFORM_CLASSES, TRANSFORM_DATE } TransformKind;

typedef struct ColumnTransform {
    const char *name;
    int input;
    int64_t width;
    LIST(RawCell) cells;  /* one, or a formula's operands */
    FormulaSteps formula; /* its result is a gap if any step is not finite */
    int64_t reading;      /* the same in the members that read these cells alike; below Transforms.readings */
    TransformKind kind;
    union {
        NumberTransform number;
        BinsTransform bins;
        ClassTransform classes;
        DateTransform date;
    };
} ColumnTransform;

typedef LIST(ColumnTransform) ColumnTransforms; /* of one member, in the order of its inputs' last axes */

/* What cannot be put so. The reason completes "column 'x' ...". */
typedef struct {
    const char *column, *reason;
} ColumnObstacle;

typedef struct {
    LIST(RawColumn) columns;
    LIST(ColumnTransforms) members;
    int64_t readings;
    bool windowed;
    LIST(ColumnObstacle) obstacles; /* with any, or with a window, the members are incomplete */
} Transforms;

/* It fails only if the model file is damaged. The result borrows from the preprocessors. */
bool preprocessors_transform(Region *region, PreprocessorList preprocessors, Transforms *transforms,
                             Error *error);
