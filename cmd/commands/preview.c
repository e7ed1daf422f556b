/* trainer preview */
#include <math.h>

#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "engine/jobs/preview.h"
#include "engine/predict/csv_writer.h"

enum { DEFAULT_ROWS = 10 };

static const Flag flags[] = {
    {"split", "SPLIT", "train (the default), validation or test"},
    {"rows", "N", "how many examples to print, or all; 10 if not given"},
    {0},
};

typedef struct {
    PreviewSink sink;
    Invocation *invocation;
    CsvWriter csv;
    Split split;
    int64_t rows;
} Preview;

static const char *const split_words[] = {"train", "validation", "test", NULL};
static const Option split_option = OPTION(Preview, split, WORD, "", .words = split_words);
static const Option rows_option = OPTION(Preview, rows, INTEGER, "");

static bool write_to_stdout(void *context, const char *bytes, size_t length, Error *error)
{
    (void)context;
    return print_bytes(bytes, length, error);
}

/* Indices are whole and may need more digits than a float has. */
static Label format_value(double value)
{
    return value == floor(value) && fabs(value) <= INT32_MAX ? format_double(value + 0.0)
                                                             : format_float((float)value);
}

static bool print_headings(PreviewSink *self, TextList names, Error *error)
{
    CsvWriter *csv = &((Preview *)self)->csv;
    for (int64_t i = 0; i < names.count; i++)
        csv_put_text(csv, names.items[i]);
    return csv_end_row(csv, error);
}

static bool print_example(PreviewSink *self, const double *values, int64_t count, Error *error)
{
    CsvWriter *csv = &((Preview *)self)->csv;
    for (int64_t i = 0; i < count; i++)
        csv_put_text(csv, isnan(values[i]) ? "" : format_value(values[i]).text);
    return csv_end_row(csv, error);
}

static bool record_headings(PreviewSink *self, TextList names, Error *error)
{
    (void)error;
    Invocation *invocation = ((Preview *)self)->invocation;
    Region *region = &invocation->region;
    Tree *columns = tree_set(region, invocation->result, "columns", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < names.count; i++)
        tree_append(region, columns, tree_new_text(region, names.items[i]));
    tree_set(region, invocation->result, "examples", tree_new(region, TREE_LIST));
    return true;
}

static bool record_example(PreviewSink *self, const double *values, int64_t count, Error *error)
{
    enum { MOST_VALUES = 1000000 }; /* unlike CSV, a JSON result is held whole */
    Invocation *invocation = ((Preview *)self)->invocation;
    Region *region = &invocation->region;
    Tree *examples = tree_get(invocation->result, "examples");
    if (size_product(tree_count(examples) + 1, count) > MOST_VALUES)
        return fail(error, STATUS_USAGE, "--json holds at most %s values; ask for fewer --rows, or take CSV",
                    format_count(MOST_VALUES).text);
    Tree *example = tree_append(region, examples, tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < count; i++)
        tree_append(region, example,
                    isnan(values[i]) ? tree_new(region, TREE_NULL)
                                     : tree_new_plain(region, format_value(values[i]).text));
    return true;
}

static bool read_flags(Invocation *invocation, Preview *preview, Error *error)
{
    bool all = text_equal(flag_value(invocation, "rows"), "all");
    preview->rows = all ? INT64_MAX : DEFAULT_ROWS;
    TRY(flag_read(invocation, "split", &split_option, preview, error));
    return all || flag_read(invocation, "rows", &rows_option, preview, error);
}

static bool run(Invocation *invocation, Error *error)
{
    Preview preview = {invocation->json ? (PreviewSink){record_headings, record_example}
                                        : (PreviewSink){print_headings, print_example},
                       invocation,
                       {{write_to_stdout}, ','}};
    TextList paths = command_config_paths(invocation, invocation->operands);
    TRY(read_flags(invocation, &preview, error));
    const Tree *config = command_config(invocation, paths, error);
    TRY(config);
    Settings settings;
    TRY(command_read_config(invocation, preview_config(&invocation->region, config), paths, &settings,
                            error));
    Setup setup;
    setup_begin(&setup, &invocation->environment, &settings.resources);
    bool done = preview_run(&setup, &settings, preview.split, preview.rows, &preview.sink, error) &&
                csv_flush(&preview.csv, error);
    text_free(&preview.csv.pending);
    setup_close(&setup);
    return done;
}

const Command preview_command = {
    .name = "preview",
    .operands = "[CONFIG...]",
    .max_operands = ANY_COUNT,
    .summary = "print examples as the model gets them",
    .description =
        "Prints encoded examples as CSV, unshuffled: the inputs, then the targets. A class or a token is "
        "its index, and padding is an empty cell. The config needs only `data`; the loss and the last "
        "layer, if there are any, decide how a target is encoded.",
    .example = "trainer preview --split validation --rows 3",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
