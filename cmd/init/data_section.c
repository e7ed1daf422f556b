/* The `data` section of a starter config. */
#include <math.h>

#include "cmd/init/starter.h"
#include "data/sources/sql/address.h"

enum {
    MOST_EXPLAINED = 12,
    FEW_VALUES = 20,
    LARGEST_IMAGE_SIDE = 64,
    SMALLEST_PICTURE_SIDE = 8,
    FEW_ROWS = 50,
    MANY_ROWS = 100000
};

static Shape image_shape(const Survey *survey, const Profile *column)
{
    if (survey->target->content == CONTENT_MASK)
        return mask_recipe_image_shape(column);
    const Shape size = column->shape;
    int64_t side = max64(max64(size.sizes[0], size.sizes[1]), LARGEST_IMAGE_SIDE);
    return SHAPE(divide_up(size.sizes[0] * LARGEST_IMAGE_SIDE, side),
                 divide_up(size.sizes[1] * LARGEST_IMAGE_SIDE, side), 3);
}

/* A matrix is a grey picture if it is square or of bytes, and else a sequence of steps. */
static Shape array_shape(const Profile *column)
{
    const int64_t *sizes = column->shape.sizes;
    bool picture = column->shape.rank == 2 && min64(sizes[0], sizes[1]) >= SMALLEST_PICTURE_SIDE &&
                   (column->bytes || sizes[0] == sizes[1]);
    return picture ? SHAPE(sizes[0], sizes[1], 1) : column->shape;
}

/* For the input that holds the target statistics of a column that is an input too. */
static const char *name_of_key(Region *region, const Survey *survey, const Profile *column)
{
    const char *name = region_format(region, "%s_value", column->name);
    for (int64_t i = 0; i < survey->columns.count; i++) {
        if (strcasecmp(survey->columns.items[i].name, name) == 0) {
            name = region_format(region, "%s_", name);
            i = -1;
        }
    }
    return name;
}

static void list_branches(Starter *starter)
{
    Region *region = starter->page.region;
    const Survey *survey = starter->survey;
    Branch table = {0};
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *column = &survey->columns.items[i];
        if (!survey_is_input(survey, column))
            continue;
        const bool has_pixels = column->content == CONTENT_IMAGE || column->content == CONTENT_VIDEO;
        Branch own = {column, .shape = has_pixels ? image_shape(survey, column) : array_shape(column)};
        Branch *branch = column->content > CONTENT_DATE ? &own : &table;
        APPEND(region, branch->names, column->name);
        if (profile_has_second_input(column))
            APPEND(region, table.names, name_of_key(region, survey, column));
        if (branch == &own)
            APPEND(region, starter->branches, own);
    }
    if (table.names.count > 0)
        APPEND(region, starter->branches, table);
}

/* A word such as ~ or .inf must not be taken for one of YAML's own. */
static Tree *marker_tree(Region *region, const char *marker)
{
    const bool is_number = numeral_read_plain(slice_of(marker), '.', &(double){0});
    return is_number ? tree_new_plain(region, marker) : tree_new_text(region, marker);
}

static void write_source(Starter *starter)
{
    Page *page = &starter->page;
    Region *region = page->region;
    const TextList markers = starter->survey->markers;
    const Tree *given_csv = tree_get(starter->given, "csv"), *given_missing = tree_get(given_csv, "missing");
    page_line(page, region_format(region, "%s rows", format_count(starter->survey->rows).text), "  train: %s",
              page_tree(page, tree_get(starter->given, "train")));
    const Tree *database = tree_get(starter->given, "database");
    if (database)
        page_line(page,
                  address_is_postgres(database->text) ? "a password goes in PGPASSWORD or ~/.pgpass" : NULL,
                  "  database: %s",
                  page_tree(page, tree_new_text(region, address_without_password(region, database->text))));
    Tree *csv = tree_count(given_csv) ? tree_copy(region, given_csv) : tree_new(region, TREE_MAP);
    if (markers.count > 0 && !tree_is(given_missing, TREE_LIST)) {
        Tree *list = tree_set(region, csv, "missing", tree_new(region, TREE_LIST));
        if (tree_text(given_missing))
            tree_append(region, list, tree_copy(region, given_missing));
    }
    for (int64_t i = 0; i < markers.count; i++)
        tree_append(region, tree_get(csv, "missing"), marker_tree(region, markers.items[i]));
    if (tree_count(csv) > 0)
        page_line(page, markers.count ? "these seem to mean that there is no value" : NULL, "  csv: %s",
                  page_tree(page, csv));
    if (tree_get(starter->given, "bad_rows"))
        page_line(page, NULL, "  bad_rows: %s", page_tree(page, tree_get(starter->given, "bad_rows")));
}

static void write_split(Starter *starter)
{
    const Survey *survey = starter->survey;
    const int64_t rows = survey->target->present;
    const char *amended = tree_text(tree_get(starter->given, "validation"));
    if (survey->forecasts)
        page_line(&starter->page,
                  "each series' latest steps are held out, to score the model and set its band",
                  "  validation: %" PRId64, forecast_recipe(starter).validation);
    else if (amended)
        page_line(&starter->page, "the latest rows are held out; many of them have no target",
                  "  validation: %s", amended);
    else if (rows < FEW_ROWS && !survey->windowed) /* a share that is drawn by chance might come out empty */
        page_line(&starter->page, "the rows that are held out, to score the model", "  validation: %" PRId64,
                  rows / 5);
    else if (!survey->is_table) /* which has folds */
        page_line(&starter->page,
                  survey->windowed ? "the latest rows are held out, to score the model"
                                   : "the share that is held out, to score the model",
                  "  validation: %g", rows < MANY_ROWS ? 0.2 : 0.1);
    if (survey->clips)
        page_line(&starter->page, "keeps a clip's frames together; for unrelated images, by: file",
                  "  split: {group: {column: %s, by: %s}}", page_text(&starter->page, survey->clips->name),
                  group_by_words[survey->clips_by]);
    else if (survey->target->content == CONTENT_CATEGORY && !survey->windowed)
        page_line(&starter->page, "the same share of every class", "  split: stratified");
}

static const char *describe_target(Region *region, const Profile *target)
{
    switch (target->content) {
    case CONTENT_CATEGORY:
        return region_format(
            region, "%s classes%s", format_count(target->distinct).text,
            target->encoder && target->distinct > 2 ? "; if it is an amount: init --as number" : "");
    case CONTENT_NUMBER:
        return region_format(
            region, "a number from %.6g to %.6g%s", target->least, target->most,
            target->whole && target->distinct <= FEW_VALUES ? "; for classes: init --as category" : "");
    case CONTENT_ARRAY:
        return region_format(region, "%s of shape %s",
                             target->one_hot ? "one-hot classes" : "unscaled arrays",
                             format_shape(target->shape).text);
    case CONTENT_MASK:
        return "a class for each pixel";
    case CONTENT_TAGS:
        return "any number of tags; if each list is one class: init --as category";
    default:
        return "sentences";
    }
}

static void write_inputs(Starter *starter)
{
    starter->names_inputs = true;
    page_line(&starter->page, NULL, "  input:");
    for (int64_t i = 0; i < starter->branches.count; i++)
        page_names(&starter->page, region_format(starter->page.region, "    input_%" PRId64 ": ", i + 1),
                   starter->branches.items[i].names);
}

/* A suspect that stays in gets a line to uncomment. */
static void write_ignored(Starter *starter)
{
    Page *page = &starter->page;
    const Profile *first = starter->survey->columns.items, *end = first + starter->survey->columns.count;
    TextList names = {0};
    int64_t suspects = 0;
    for (const Profile *column = first; column < end; column++) {
        if (column->left_out)
            APPEND(page->region, names, column->name);
        suspects += column->caution && !column->left_out;
    }
    if (names.count > MOST_EXPLAINED) {
        page_line(page, NULL, "  # Of no use as inputs; 'trainer init --json' says why.");
        page_names(page, "  ignore: ", names);
        return;
    }
    if (names.count + suspects > 0)
        page_line(page, starter->names_inputs ? NULL : "every other column is an input", "  ignore:");
    for (const Profile *column = first; column < end; column++)
        if (column->left_out || (column->caution && suspects <= MOST_EXPLAINED))
            page_line(page, column->left_out ? column->left_out : column->caution, "    %s- %s",
                      column->left_out ? "" : "# ", page_text(page, column->name));
}

static const char *image_setting(Region *region, const Survey *survey, const Profile *column,
                                 bool is_supplied)
{
    Shape size = image_shape(survey, column);
    size.rank = 2;
    const double span = column->most - column->least;
    const char *range = span > 0 && 2 * span < UINT16_MAX
                            ? region_format(region, ", range: [%.0f, %.0f]", column->least, column->most)
                            : "";
    if (is_supplied)
        return region_format(region, "{type: image%s}", range);
    return region_format(region, "{type: image, size: %s%s}", format_shape(size).text, range);
}

static const char *array_setting(Region *region, const Profile *column, bool is_target)
{
    const Shape shape = is_target ? column->shape : array_shape(column);
    const double reach = fmax(fabs(column->least), fabs(column->most));
    const char *reshape = shape.rank == column->shape.rank
                              ? ""
                              : region_format(region, ", shape: %s", format_shape(shape).text);
    if (is_target || (reach >= 0.5 && reach <= 8 && column->least <= reach / 2))
        return *reshape ? region_format(region, "{type: array%s}", reshape) : NULL;
    return column->bytes
               ? region_format(region, "{type: array%s, divide: %g}", reshape, reach > 128 ? 255 : reach)
               : region_format(region, "{type: array%s, scale: standard}", reshape);
}

int64_t starter_text_length(const Profile *column, bool translates)
{
    const int64_t usual = translates ? 100 : 400;
    const int64_t tokens = (int64_t)column->mean_words * (column->unspaced ? UNSPACED_WORD_CHARACTERS : 1);
    return min64(round_up(max64(3 * tokens, 1), usual), MAX_STEPS - 1);
}

static const char *text_setting(Region *region, const Profile *column, bool translates)
{
    const int64_t length = starter_text_length(column, translates);
    const char *tokenize = column->unspaced ? "tokenize: char, " : translates ? "" : "tokenize: word, ";
    const char *rarest = translates || column->present < FEW_ROWS ? "" : "min_count: 2, ";
    return region_format(region, "{type: text, %s%s%smax_tokens: 20000, max_length: %" PRId64 "}", tokenize,
                         translates ? "" : "lowercase: true, ", rarest, length);
}

/* NULL where inference does as well. */
static const char *table_encoder_of(Starter *starter, const Profile *column)
{
    if (column->content == CONTENT_SENTENCE)
        return text_setting(starter->page.region, column, false);
    if (column->content == CONTENT_NUMBER)
        return column->encoder || column->missing ? "{type: number, " RECIPE_NUMBER_OPTIONS "}" : NULL;
    if (column->content == CONTENT_DATE && !column->encoder)
        return recipe_date_encoder(starter->page.region, starter->survey, column);
    return column->is_key && !profile_has_second_input(column)
               ? recipe_key_encoder(&starter->page, starter->survey, column)
               : column->encoder;
}

/* Likewise. */
static const char *encoder_of(const Starter *starter, const Profile *column)
{
    Region *region = starter->page.region;
    const Survey *survey = starter->survey;
    const bool is_supplied = starter->pretrained && column != survey->target; /* by the backbone */
    switch (column->content) {
    case CONTENT_IMAGE:
        return image_setting(region, survey, column, is_supplied);
    case CONTENT_VIDEO:
        if (is_supplied)
            return region_format(region, "{type: frames, %s}", video_frame_options(region, survey, column));
        return region_format(region, "{type: frames, size: [%" PRId64 ", %" PRId64 "], %s}",
                             image_shape(survey, column).sizes[0], image_shape(survey, column).sizes[1],
                             video_frame_options(region, survey, column));
    case CONTENT_ARRAY:
        return array_setting(region, column, column == survey->target);
    case CONTENT_SENTENCE:
        return is_supplied ? "{type: text}"
                           : text_setting(region, column, survey->target->content == CONTENT_SENTENCE);
    case CONTENT_MASK:
        return "mask";
    case CONTENT_DATE:
        return survey->windowed && calendar_parts(survey, column)
                   ? region_format(region, "{type: datetime, parts: [%s], encode: cyclic}",
                                   calendar_parts(survey, column))
                   : column->encoder;
    case CONTENT_NUMBER:
        if (survey->forecasts && column != survey->target && 2 * column->present < survey->rows)
            return column->distinct < 2 ? "category" : "{type: number, fill: 0}"; /* a blank means none */
        return survey->windowed && column->present < survey->rows &&
                       !(survey->forecasts && column == survey->target)
                   ? "{type: number, fill: previous}"
                   : column->encoder;
    default:
        return column->encoder;
    }
}

/* `encoder` is a type, a mapping or NULL. */
static const char *with_own_gaps(Page *page, const Profile *column, const char *encoder)
{
    static const char *const types[] = {
        [CONTENT_NUMBER] = "number", [CONTENT_CATEGORY] = "category", [CONTENT_ARRAY] = "array"};
    Region *region = page->region;
    Tree *gaps = tree_new(region, TREE_LIST);
    for (int64_t i = column->content == CONTENT_ARRAY ? column->missing->usual_count : 0;
         i < column->missing->words.count; i++) {
        tree_append(region, gaps, marker_tree(region, column->missing->words.items[i]));
    }
    if (encoder && *encoder == '{')
        return region_format(region, "%.*s, missing: %s}", (int)strlen(encoder) - 1, encoder,
                             page_tree(page, gaps));
    return region_format(region, "{type: %s, missing: %s}", types[column->content], page_tree(page, gaps));
}

static void write_encoders(Starter *starter)
{
    Page *page = &starter->page;
    const Survey *survey = starter->survey;
    const char *calendar = calendar_input(page->region, survey);
    TextList lines = {0};
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *column = &survey->columns.items[i];
        if (column != survey->target && !survey_is_input(survey, column))
            continue;
        const char *encoder = survey->is_table && column != survey->target ? table_encoder_of(starter, column)
                                                                           : encoder_of(starter, column);
        if (column->missing)
            encoder = with_own_gaps(page, column, encoder);
        if (encoder)
            APPEND(page->region, lines,
                   region_format(page->region, "%s: %s", page_text(page, column->name), encoder));
        if (profile_has_second_input(column))
            APPEND(page->region, lines,
                   region_format(page->region, "%s: %s",
                                 page_text(page, name_of_key(page->region, survey, column)),
                                 recipe_key_encoder(page, survey, column)));
    }
    if (calendar)
        APPEND(page->region, lines,
               region_format(page->region, "%s: {type: datetime, from: %s, parts: [%s]%s}", calendar,
                             page_text(page, survey->order.items[0]->name),
                             survey->forecasts ? forecast_calendar_parts(page->region, &survey->cadence)
                                               : calendar_parts(survey, survey->order.items[0]),
                             survey->forecasts ? "" : ", encode: cyclic"));
    if (lines.count > 0)
        page_line(page, "other columns' types are inferred", "  columns:");
    for (int64_t i = 0; i < lines.count; i++)
        page_line(page, NULL, "    %s", lines.items[i]);
}

void starter_write_data(Starter *starter)
{
    Page *page = &starter->page;
    const Survey *survey = starter->survey;
    list_branches(starter);
    page_line(page, "'trainer check' shows how it is read; 'trainer help' explains every key", "data:");
    write_source(starter);
    write_split(starter);
    page_line(page, describe_target(page->region, survey->target), "  target: %s",
              page_text(page, survey->target->name));
    if (survey->forecasts)
        forecast_write_window(starter);
    else if (survey->windowed)
        starter_write_window(starter);
    if (starter->branches.count > 1)
        write_inputs(starter);
    if (!survey->forecasts) /* a forecast names its inputs, and leaves none of them out */
        write_ignored(starter);
    if (survey->is_table)
        page_line(page, NULL, "  inferred: {number: {" RECIPE_NUMBER_OPTIONS "}}");
    write_encoders(starter);
}
