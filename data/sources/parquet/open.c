/* A Parquet file as a source: the leaves of its schema, and the keys of the folders that it lies in. */
#include <fcntl.h>
#include <unistd.h>

#include "data/parse/zone.h"
#include "data/sources/kinds.h"
#include "data/sources/parquet/arrow_schema.h"
#include "data/sources/parquet/file.h"
#include "data/sources/parquet/parts.h"

static const char *settle_zone(Region *region, const char *zone, ParquetLeaf *leaf)
{
    const bool is_offset = strlen(zone) == strlen("+01:00") && strchr("+-", *zone) && zone[3] == ':';
    if (is_offset)
        leaf->offset = (double)((*zone == '-' ? -60 : 60) *
                                (strtol(zone + 1, NULL, 10) * 60 + strtol(zone + 4, NULL, 10)));
    else if (text_equal(zone, "UTC"))
        leaf->offset = 0;
    else if (*zone && zone_is_known(zone))
        leaf->zone = region_text(region, zone);
    else if (*zone)
        return region_format(region, "its time zone '%s' is unknown here; see that tzdata is installed",
                             slice_excerpt(slice_of(zone)).text);
    return NULL;
}

/* Lists need not state their length, so the first that has values shows it. */
static bool find_shape(ParquetSource *source, SourceColumn *source_column, Error *error)
{
    const ParquetLeaf *leaf = source_column->handle;
    Shape shape = {0};
    bool read = true;
    for (int64_t row = 0; read && row < source_column->rows && shape.rank == 0; row += leaf->batch.rows) {
        read = parquet_seek(source, source_column, row, false, error);
        if (read && leaf->batch.starts[leaf->batch.rows] > 0)
            shape = leaf->batch.shape;
    }
    parquet_finish_column(&source->base, source_column);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] < 1)
            source_column->refusal = RAGGED_LISTS;
    if (shape.rank == 0)
        source_column->refusal = "all its lists are empty";
    source_column->shape = source_column->refusal ? (Shape){0} : shape;
    return read;
}

static void describe(const ParquetColumn *column, const ParquetLeaf *leaf, SourceColumn *source_column)
{
    const ParquetType type = leaf->type;
    const bool is_list = column->list_depth > 0;
    source_column->has_numbers = type != PARQUET_TEXT && type < PARQUET_DATE && !column->is_all_null;
    source_column->whole = type >= PARQUET_BOOLEAN && type <= PARQUET_UINT64;
    source_column->type = type == PARQUET_BOOLEAN || type == PARQUET_BYTE ? NUMBER_U8
                          : type == PARQUET_INT32                         ? NUMBER_I32
                          : type == PARQUET_FLOAT                         ? NUMBER_F32
                                                                          : NUMBER_F64;
    source_column->has_text = !is_list && (type == PARQUET_BOOLEAN || parquet_exceeds_doubles(type));
    source_column->looks_textual =
        source_column->has_numbers ? type == PARQUET_BOOLEAN && !is_list : !column->is_all_null;
    source_column->states_text = type >= PARQUET_DATE || is_list;
    source_column->spells_booleans = type == PARQUET_BOOLEAN;
    source_column->spells_dates = type == PARQUET_DATE || type >= PARQUET_TIMESTAMP;
    source_column->only_by_name = source_column->whole && strstr(column->name, "__index_level_");
    const bool has_zone = leaf->zone || !isnan(leaf->offset);
    source_column->kept_as = is_list ? PARQUET_TEXT : has_zone ? PARQUET_INSTANT : type;
    if (type == PARQUET_OTHER || (type >= PARQUET_DATE && is_list) ||
        column->list_depth > (type == PARQUET_TEXT ? 1 : MAX_RANK - 1))
        source_column->refusal =
            "it holds maps, or lists of other things than numbers or text; add it to data.ignore";
}

static bool add_leaf(ParquetSource *source, Region *region, int index, ArrowField field,
                     SourceColumn source_column, Error *error)
{
    const ParquetColumn *column = &source->file->columns.items[index];
    ParquetLeaf *leaf = source_column.handle = NEW(region, ParquetLeaf);
    const bool is_duration = field.ticks > 0 && column->list_depth == 0 && column->type == PARQUET_INT64;
    *leaf = (ParquetLeaf){index,
                          is_duration ? PARQUET_DOUBLE : column->type,
                          column->list_depth,
                          is_duration ? field.ticks : 0,
                          column->is_all_null ? "" : NULL,
                          .offset = NAN};
    source_column.name = column->name;
    if (!slice_is_utf8(slice_of(column->name)))
        return fail(error, STATUS_DATA, "%s is damaged: a column's name is not UTF-8", source->base.name);
    if (column->type == PARQUET_INSTANT || column->type == PARQUET_TIMESTAMP)
        source_column.refusal =
            settle_zone(region, *field.zone || column->type == PARQUET_TIMESTAMP ? field.zone : "UTC", leaf);
    if (field.is_period)
        source_column.refusal = "it holds pandas periods; store their dates, which .dt.to_timestamp() gives";
    describe(column, leaf, &source_column);
    source_column.states_text |= field.is_dictionary;
    source_column.looks_textual |= field.is_dictionary;
    if (column->list_depth > 0 && source_column.has_numbers && !source_column.refusal)
        TRY(find_shape(source, &source_column, error));
    source_file_add_column(&source->base, region, source_column);
    return true;
}

/* Arrow's schema is believed where it names the same column, since tools that rewrite a file may keep an old
 * one. */
static bool add_leaves(ParquetSource *source, Region *region, SourceColumn blank, Error *error)
{
    const ParquetFile *file = source->file;
    ArrowFieldList fields = {0};
    if (file->arrow_schema.length > 0 &&
        !arrow_schema_read(region, (Slice){file->arrow_schema.bytes, file->arrow_schema.length}, &fields))
        return fail(error, STATUS_DATA, "%s is damaged: its Arrow schema is; export it again",
                    source->base.name);
    for (int i = 0; i < file->columns.count; i++) {
        const bool agrees = i < fields.count && text_equal(fields.items[i].name, file->columns.items[i].name);
        TRY(add_leaf(source, region, i, agrees ? fields.items[i] : (ArrowField){.zone = ""}, blank, error));
    }
    return true;
}

static void add_partitions(SourceFile *file, Region *region, const Location *location, SourceColumn blank)
{
    const PartitionList partitions = partitions_of(region, location);
    for (const Partition *key = partitions.items; key && key < partitions.items + partitions.count; key++) {
        if (dictionary_find(&file->names, slice_of(key->name)) >= 0)
            continue;
        ParquetLeaf *leaf = NEW(region, ParquetLeaf);
        leaf->constant = key->value;
        SourceColumn source_column = blank;
        source_column.name = key->name;
        source_column.handle = leaf;
        source_column.only_by_name = key->is_above_source;
        source_column.looks_textual =
            numeral_read(slice_of(key->value), DECIMAL_POINT, &(double){0}) == NUMERAL_NONE;
        source_file_add_column(file, region, source_column);
    }
}

static void rest(SourceFile *self)
{
    for (int64_t i = 0; i < self->columns.count; i++)
        parquet_finish_column(self, &self->columns.items[i]);
    const Parquet *with = ((ParquetSource *)self)->with;
    if (with)
        with->rest();
}

static bool read_footer(ParquetSource *source, Region *region, Error *error)
{
    const int descriptor = open(source->base.name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return file_fail(source->base.name, error);
    source->file = source->with->describe(region, descriptor, source->memory_bytes, error);
    close(descriptor);
    return source->file || parquet_explain(source, error);
}

static bool verify(SourceFile *self, Error *error)
{
    return stamp_check(self->name, &((ParquetSource *)self)->stamp, error);
}

static bool open_file(SourceFile *file, const Location *location, const SourceContext *context, Error *error)
{
    ParquetSource *source = (ParquetSource *)file;
    file->read_numbers = parquet_read_numbers;
    file->read_text = parquet_read_text;
    file->finish_column = parquet_finish_column;
    file->rest = rest;
    file->verify = verify;
    source->memory_bytes = context->storage->ceiling ? context->storage->ceiling / 2 : HUGE_SIZE;
    TRY(source->with = parquet_load(file->name, error));
    TRY(stamp_take(file->name, &source->stamp, error));
    TRY(read_footer(source, context->region, error));
    const SourceColumn blank = {.origin = file->name,
                                .folder = path_folder(context->region, location->path),
                                .rows = source->file->rows,
                                .is_read_once = true};
    TRY(add_leaves(source, context->region, blank, error));
    add_partitions(file, context->region, location, blank);
    return file->columns.count > 0 || fail(error, STATUS_DATA, "%s has no columns", file->name);
}

static bool claims(const Location *location)
{
    return location->is_part || parquet_is_head(location->head);
}

const SourceKind parquet_source = {claims, open_file, sizeof(ParquetSource)};
