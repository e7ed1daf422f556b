/* Lists the columns that a model reads, and readies its preprocessors for many small tables. */
#include "data/given/reader.h"

#include <ctype.h>

#include "data/batches/fields.h"
#include "data/encoders/category.h"
#include "data/encoders/image_options.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/preprocessor.h"
#include "data/preprocess/statistics.h"

Label name_in_small_letters(Slice name)
{
    Label small = {{0}};
    for (int64_t i = 0; name.length < (int64_t)sizeof small.text && i < name.length; i++)
        small.text[i] = (char)tolower((uint8_t)name.bytes[i]);
    return small;
}

static void add_column(Reader *reader, const Column *column)
{
    Region *region = &reader->pattern->region;
    InputColumns *columns = &reader->base.columns;
    const InputKind kind = column->form == FORM_NUMBER ? INPUT_NUMBER : INPUT_TEXT;
    const int32_t index = dictionary_add(&reader->names, slice_of(column->name));
    if (index < columns->count) {
        if (kind == INPUT_NUMBER)
            columns->items[index].kind = kind;
        return;
    }
    APPEND(region, *columns, (InputColumn){column->name, kind, .twin = -1});
    const Label small = name_in_small_letters(slice_of(column->name));
    if (!*small.text)
        return;
    const int32_t code = dictionary_add(&reader->small_names, slice_of(small.text));
    if (code == reader->by_small_name.count) {
        APPEND(region, reader->by_small_name, index);
        return;
    }
    columns->items[index].twin = reader->by_small_name.items[code];
    columns->items[columns->items[index].twin].twin = index;
}

static void take_classes(InputColumn *column, const Feature *feature)
{
    static const char *const spellings[2][4] = {{"false", "0", "no"}, {"true", "1", "yes"}};
    const Option *option = option_find(feature_encoder(feature)->learned, "classes");
    if (!option || column->classes.count > 0)
        return;
    column->classes = *(const TextList *)((const char *)feature->learned + option->offset);
    for (int64_t i = 0; i < column->classes.count; i++)
        for (int flag = 0; flag < 2; flag++)
            if (slice_is_one_of(slice_of(column->classes.items[i]), spellings[flag]))
                column->flag_spellings[flag] = column->classes.items[i];
}

static void describe_input(Reader *reader, const Feature *feature, const Field *stored)
{
    const Encoder *encoder = feature_encoder(feature);
    const char *formula = ((const ColumnOptions *)feature->choice.spec)->formula;
    reader->base.reads_neighbours |=
        (formula && strstr(formula, "series_max")) ||
        text_equal(tree_text(tree_get(feature->choice.written, "fill")), "previous");
    if (!feature->column)
        return;
    InputColumn *column =
        &reader->base.columns.items[dictionary_find(&reader->names, slice_of(feature->column->name))];
    assert(column); /* the feature has asked for it */
    column->encoder = column->encoder ? column->encoder : encoder->kind.name;
    take_classes(column, feature);
    if (encoder->learned == image_learned_options)
        column->kind = INPUT_FILES;
    if (encoder->form == FORM_ARRAY) {
        column->kind = INPUT_ARRAY;
        column->shape = stored->shape;
        if (stored->imported && stored->timeline) /* it takes any number of steps */
            column->shape.sizes[0] = AUTO;
        column->takes_bytes = stored->type == TYPE_U8;
    }
}

static void study_preprocessor(Reader *reader, const Binding *binding)
{
    const FeatureList stored = binding->preprocessor->plan.features;
    for (int64_t i = 0; i < stored.count; i++) {
        Feature *feature = stored.items[i];
        if (feature->is_target)
            continue;
        describe_input(reader, binding->prepared.items[i], &feature->field);
        if (feature_encoder(feature)->index)
            feature_encoder(feature)->index(feature);
        if (category_statistics(feature))
            statistics_index(feature);
    }
    fields_assemble_stored(&binding->preprocessor->plan);
}

RowReader *row_reader_open(PreprocessorList preprocessors, const Tree *settings, Error *error)
{
    PreparedTable *pattern =
        prepared_pattern_open(&(DataRequest){DATA_PREDICT, settings, .preprocessors = preprocessors}, error);
    if (!pattern)
        return NULL;
    const Table *table = &pattern->table;
    const CsvOptions *csv = &pattern->settings.csv;
    const DecimalMark decimal =
        csv->decimal >= 0 ? (DecimalMark)csv->decimal : fitted_decimal(preprocessors.items[0]->fitted);
    Reader *reader = allocate(sizeof *reader);
    *reader = (Reader){{.preprocessors = preprocessors,
                        .windowed = table->windowed,
                        .reads_neighbours = table->windowed,
                        .has_plain_csv = !csv->encoding && csv->names.count == 0},
                       pattern,
                       decimal == DECIMAL_COMMA};
    for (int64_t i = 0; i < table->columns.count; i++)
        add_column(reader, table->columns.items[i]);
    for (int64_t i = 0; i < pattern->bindings.count; i++)
        study_preprocessor(reader, &pattern->bindings.items[i]);
    return &reader->base;
}

void row_reader_close(RowReader *reader)
{
    Reader *whole = (Reader *)reader;
    if (!reader)
        return;
    dictionary_free(&whole->names);
    dictionary_free(&whole->small_names);
    table_close(&whole->pattern->table);
    free(reader);
}
