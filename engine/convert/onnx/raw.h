/* Puts a model's preprocessing into its graph, which then takes the columns of a table. */
#pragma once

#include "engine/convert/onnx/ports.h"
#include "engine/core/transforms.h"

/* raw_model.c */

typedef struct {
    LIST(Preprocessor *) preprocessors;
    Transforms transforms;
} RawModel;

/* If anything cannot go in, it fails, naming all such, and lists them in `obstacles`. Close it either way. */
bool raw_model_open(Region *region, StoredMembers members, RawModel *raw, Tree **obstacles, Error *error);
void raw_model_close(RawModel *raw);

/*
 * raw_inputs.c: adds a port under each of `names`, and returns their descriptions. `unusable` is as for
 * onnx_add_outputs: the rows that `predict` would not answer, or that the graph cannot read as it would.
 */
Tree *onnx_add_raw_inputs(Region *region, Exporters exporters, const Transforms *transforms, TextList names,
                          const char **unusable);

/* What follows is for those files alone. Tensors are [batch, 1] unless said. */

/* A transform's cells once they are read, which all members share. */
typedef struct {
    const char *gap;    /* bool */
    const char *text;   /* trimmed; NULL for a column of numbers */
    const char *number; /* double, or NULL if nothing needs it. It is arbitrary at a gap */
    const char
        *calendar[CALENDAR_TIME + 1]; /* of a date, int64: its parts from 0, and its minutes from 1970 */
} Reading;

typedef struct {
    OnnxGraph *graph;
    const Transforms *transforms;
    TextList ports;       /* by column */
    Reading *readings;    /* those not made yet have no `gap` */
    const char *unusable; /* bool, or NULL while no row can be */
} RawGraph;

/* raw_cells.c */
Reading raw_read_cells(RawGraph *raw, const ColumnTransform *transform);
void raw_refuse_rows(RawGraph *raw, const char *rows);
const char *raw_matches(OnnxGraph *graph, const char *text, const char *pattern);

/* With a space in place of each of the first MOST_SEPARATORS, and perhaps more at the end. */
const char *raw_blank_out(OnnxGraph *graph, const char *text, const char *separator);
const char *raw_words(OnnxGraph *graph, const char *text); /* [batch, some], padded with "" */

/* raw_dates.c */
void raw_read_date(RawGraph *raw, const DateTransform *date, Reading *reading);
const char *raw_encode_date(OnnxGraph *graph, const DateTransform *date, const Reading *reading);

/* raw_inputs.c: float [batch, count], with a 1 at each row's index if that is below the count. */
const char *raw_one_hot(OnnxGraph *graph, const char *indices, int64_t count);

static inline const char *with_integer(OnnxGraph *graph, const char *type, const char *tensor, int64_t value)
{
    return NODE(graph, type, tensor, onnx_integer(graph, value));
}

static inline const char *with_double(OnnxGraph *graph, const char *type, const char *tensor, double value)
{
    return NODE(graph, type, tensor, onnx_double(graph, value));
}
