/* Reads each cell of a column as one number, and finds that number's bin. */
#include "data/encoders/category.h"
#include "data/encoders/classes.h"
#include "data/encoders/datetime.h"
#include "data/encoders/image_options.h"
#include "data/preprocess/drift.h"

enum { AVERAGED_ELEMENTS = 4096 };

const char *const measure_words[] = {"values", "classes", "length", "mean", "steps", "gaps", NULL};

Measure probe_measure(Probe probe)
{
    const Encoder *encoder = feature_encoder(probe.feature);
    if (probe.feature->operands.count > 0)
        return MEASURE_VALUE;
    if (probe.feature->companion || encoder == &frames_encoder)
        return MEASURE_STEPS;
    if (encoder == &array_encoder || encoder == &image_encoder)
        return MEASURE_MEAN;
    if (encoder->form == FORM_NUMBER)
        return MEASURE_VALUE;
    return encoder == &category_encoder ? MEASURE_CLASS
           : encoder == &text_encoder   ? MEASURE_LENGTH
                                        : MEASURE_GAPS;
}

bool series_probe_open(SeriesProbe *probe, Column *column, Error *error)
{
    probe->region = (Region){0};
    table_start_overlay(&probe->overlay, column->table, &probe->region, NULL);
    probe->feature = (Feature){column->name,    &probe->region,   &probe->overlay,
                               .named = true,   .column = column, .missing = column->missing,
                               .restored = true};
    feature_choose_by_name(&probe->feature, "category");
    return category_encoder.prepare(&probe->feature, error) && storage_check(&probe->overlay.storage, error);
}

void series_probe_close(SeriesProbe *probe)
{
    table_finish(&probe->overlay);
    region_free(&probe->region);
}

ProbeScan probe_scan_start(Probe probe, Measure measure)
{
    return (ProbeScan){probe,
                       measure,
                       text_scan_start(probe.column),
                       {probe.feature->cells},
                       {probe.feature->lengths},
                       {probe.column->table->marks.cells}};
}

void probe_scan_finish(ProbeScan *scan)
{
    text_scan_finish(&scan->source);
    scan_finish(&scan->cells);
    scan_finish(&scan->lengths);
    scan_finish(&scan->marks);
}

static double count_characters(Slice text)
{
    int64_t characters = 0;
    for (int64_t i = 0; i < text.length; i++)
        characters += ((uint8_t)text.bytes[i] & 0xc0) != 0x80;
    return (double)characters;
}

/* Of a large cell, over evenly spaced elements; a step that 2 and 3 do not divide meets every channel. */
static double mean_of_cell(ProbeScan *scan, int64_t row)
{
    const Feature *feature = scan->probe.feature;
    const NumberType type = feature_encoder(feature) != &image_encoder       ? feature->column->type
                            : ((const ImageLearned *)feature->learned)->deep ? NUMBER_F32
                                                                             : NUMBER_U8;
    const int64_t count = feature->cells->cell_bytes / number_bytes(type);
    const int64_t step = 1 + round_up(count / AVERAGED_ELEMENTS, 6);
    const void *cell = scan_run(&scan->cells, row, 1);
    double sum = 0, summed = 0;
    for (int64_t i = 0; i < count; i += step) {
        const double value = number_at(cell, type, i);
        sum += isfinite(value) ? value : 0;
        summed += isfinite(value) != 0;
    }
    return summed > 0 ? sum / summed : READING_GAP;
}

static bool is_gap(ProbeScan *scan, int64_t row)
{
    const Column *column = scan->probe.column;
    if (column->form == FORM_TEXT)
        return missing_has_text(column->missing, text_scan_at(&scan->source, row), column->decimal);
    return column->form == FORM_NUMBER && isnan(SCAN_GET(&scan->source.spans, double, row));
}

double probe_scan_at(ProbeScan *scan, int64_t row)
{
    if (scan->measure == MEASURE_VALUE)
        return SCAN_GET(&scan->source.spans, double, row);
    if (scan->measure == MEASURE_CLASS) {
        const int32_t code = SCAN_GET(&scan->cells, int32_t, row);
        return code < 0 ? READING_GAP : (double)code;
    }
    if (scan->measure == MEASURE_LENGTH) {
        const Slice text = slice_trim_fully(text_scan_at(&scan->source, row));
        return text.length > 0 ? count_characters(text) : READING_GAP;
    }
    if (is_gap(scan, row))
        return READING_GAP;
    if (feature_encoder(scan->probe.feature) == &datetime_encoder)
        return datetime_cell_has_value(scan_run(&scan->cells, row, 1)) ? 0 : READING_UNREADABLE;
    if (SCAN_GET(&scan->marks, uint8_t, row) & ROW_BAD) /* an image or an array then holds only zeros */
        return READING_UNREADABLE;
    return scan->measure == MEASURE_MEAN                           ? mean_of_cell(scan, row)
           : scan->measure == MEASURE_STEPS && scan->lengths.cells ? SCAN_GET(&scan->lengths, int32_t, row)
                                                                   : 0;
}

Slice probe_class_name(Probe probe, Slice text, Label *room)
{
    return class_number_name(text, probe.column->decimal, room) ? slice_of(room->text) : text;
}

int binning_count(const Binning *binning)
{
    if (binning->measure == MEASURE_CLASS && !binning->movement)
        return (int)binning->classes.count + HASHED_BINS;
    return binning->edge_count + 1;
}

/* The hash is FNV-1a, and part of the model file's format. */
int binning_place_class(const Binning *binning, Slice name)
{
    if (binning->movement)
        return 0;
    for (int i = 0; i < binning->classes.count; i++)
        if (strcmp(binning->classes.items[i], name.bytes) == 0)
            return i;
    uint32_t hash = 2166136261u;
    for (int64_t i = 0; i < name.length; i++)
        hash = (hash ^ (uint8_t)name.bytes[i]) * 16777619u;
    return (int)(binning->classes.count + (hash ^ hash >> 16) % HASHED_BINS);
}

void counts_add(ColumnCounts *counts, const Binning *binning, double reading)
{
    if (!isfinite(reading)) {
        ++*(isnan(reading) ? &counts->gaps : &counts->unreadable);
        return;
    }
    const float value = reading_as_float(reading), *edges = binning->edges;
    int bin = 0;
    for (int i = 0; i < binning->edge_count; i++)
        bin += (value > edges[i]) | (i > 0 && value == edges[i] && value == edges[i - 1]);
    counts->bins[bin]++;
    counts->outside += !binning->movement && (value < binning->least || value > binning->most);
}
