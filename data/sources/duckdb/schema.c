/* Finds a file's columns, and how to select each. */
#include "data/sources/duckdb/session.h"

enum { EXACT_DIGITS = 15, DEEPEST = 64, LIGHT_SHARE = 16 };

/* One element of the file's own schema. DuckDB's names would not do: it renames `A` where there is an `a`. */
typedef struct {
    const char *name;
    int64_t children;
    bool is_all_null;
    int64_t batch_bytes;
    ParquetExtentList chunks;
    int64_t largest_chunk; /* unpacked, in bytes */
} Element;

typedef struct {
    Region *region;
    int descriptor;
    DescribedFile *file;
    int64_t memory_bytes;
    LIST(Element) elements; /* depth first, from the root */
    IntegerList leaves;     /* which of them have no children */
} Survey;

typedef void RowTask(Survey *survey, const Query *query, int64_t row);

static ParquetType type_of(duckdb_type type)
{
    static const ParquetType types[] = {[DUCKDB_TYPE_BOOLEAN] = PARQUET_BOOLEAN,
                                        [DUCKDB_TYPE_UTINYINT] = PARQUET_BYTE,
                                        [DUCKDB_TYPE_TINYINT] = PARQUET_INT32,
                                        [DUCKDB_TYPE_SMALLINT] = PARQUET_INT32,
                                        [DUCKDB_TYPE_USMALLINT] = PARQUET_INT32,
                                        [DUCKDB_TYPE_INTEGER] = PARQUET_INT32,
                                        [DUCKDB_TYPE_UINTEGER] = PARQUET_INT64,
                                        [DUCKDB_TYPE_BIGINT] = PARQUET_INT64,
                                        [DUCKDB_TYPE_UBIGINT] = PARQUET_UINT64,
                                        [DUCKDB_TYPE_FLOAT] = PARQUET_FLOAT,
                                        [DUCKDB_TYPE_DOUBLE] = PARQUET_DOUBLE,
                                        [DUCKDB_TYPE_INTERVAL] = PARQUET_DOUBLE,
                                        [DUCKDB_TYPE_DECIMAL] = PARQUET_DECIMAL,
                                        [DUCKDB_TYPE_DATE] = PARQUET_DATE,
                                        [DUCKDB_TYPE_TIME] = PARQUET_TIME,
                                        [DUCKDB_TYPE_TIME_TZ] = PARQUET_TIME,
                                        [DUCKDB_TYPE_TIMESTAMP] = PARQUET_TIMESTAMP,
                                        [DUCKDB_TYPE_TIMESTAMP_S] = PARQUET_TIMESTAMP,
                                        [DUCKDB_TYPE_TIMESTAMP_MS] = PARQUET_TIMESTAMP,
                                        [DUCKDB_TYPE_TIMESTAMP_NS] = PARQUET_TIMESTAMP,
                                        [DUCKDB_TYPE_TIMESTAMP_TZ] = PARQUET_INSTANT,
                                        [DUCKDB_TYPE_MAP] = PARQUET_OTHER,
                                        [DUCKDB_TYPE_STRUCT] = PARQUET_OTHER,
                                        [DUCKDB_TYPE_LIST] = PARQUET_OTHER};
    return (int64_t)type < COUNT_OF(types) ? types[type] : PARQUET_TEXT;
}

static const char *cast(Region *region, const char *expression, const char *type, int list_depth)
{
    static const char brackets[] = "[][][][][][][][]";
    return region_format(region, "CAST(%s AS %s%.*s)", expression, type, 2 * list_depth, brackets);
}

/* A wide decimal goes through its digits, since DuckDB's own conversion can miss the nearest double. */
static const char *convert(Region *region, const char *expression, duckdb_logical_type stored, int list_depth)
{
    const duckdb_type id = duckdb_get_type_id(stored);
    const ParquetType type = type_of(id);
    if (id == DUCKDB_TYPE_BLOB || id == DUCKDB_TYPE_TIMESTAMP_TZ) /* some writers do not mark their text */
        return expression;
    if (id == DUCKDB_TYPE_INTERVAL && list_depth == 0)
        return region_format(region, "epoch(%s)", expression);
    if (id == DUCKDB_TYPE_DECIMAL && duckdb_decimal_width(stored) > EXACT_DIGITS)
        expression = cast(region, expression, "VARCHAR", list_depth);
    return cast(region, expression,
                type == PARQUET_TEXT   ? "VARCHAR"
                : type == PARQUET_TIME ? "TIME"
                : type >= PARQUET_DATE ? "TIMESTAMP"
                                       : "DOUBLE",
                list_depth);
}

/* The element after those under this one. */
static int64_t after_element(const Survey *survey, int64_t at)
{
    for (int64_t left = 1; left > 0 && at < survey->elements.count; at++)
        left += survey->elements.items[at].children - 1;
    return at;
}

static void add_column(Survey *survey, duckdb_logical_type type, int64_t at, const char *name,
                       const char *expression)
{
    const Element *last = &survey->elements.items[after_element(survey, at) - 1];
    ParquetColumn column = {name, .is_all_null = last->is_all_null, last->batch_bytes, last->chunks};
    duckdb_logical_type item = NULL;
    for (; duckdb_get_type_id(type) == DUCKDB_TYPE_LIST && column.list_depth < MAX_RANK;
         column.list_depth++) {
        type = duckdb_list_type_child_type(type);
        duckdb_destroy_logical_type(&item);
        item = type;
    }
    column.type = type_of(duckdb_get_type_id(type));
    APPEND(survey->region, survey->file->base.columns, column);
    APPEND(survey->region, survey->file->selections,
           (Selection){expression, convert(survey->region, expression, type, column.list_depth),
                       max64(last->largest_chunk, last->batch_bytes) <= survey->memory_bytes / LIGHT_SHARE});
    duckdb_destroy_logical_type(&item);
}

/* Adds what lies under the element `at`, and frees its type. */
static void add_columns(Survey *survey, duckdb_logical_type type, int64_t at, const char *prefix,
                        const char *expression, int depth)
{
    Region *region = survey->region;
    const char *name = region_format(region, "%s%s", prefix, survey->elements.items[at].name);
    const bool has_members = duckdb_get_type_id(type) == DUCKDB_TYPE_STRUCT && depth < DEEPEST;
    if (!has_members)
        add_column(survey, type, at, name, expression);
    at++;
    for (idx_t i = 0; has_members && i < duckdb_struct_type_child_count(type) && at < survey->elements.count;
         i++) {
        char *member = duckdb_struct_type_child_name(type, i);
        Text inner = {0};
        text_format(&inner, "struct_extract(%s, ", expression);
        sql_append_quoted(&inner, member, '\'');
        add_columns(survey, duckdb_struct_type_child_type(type, i), at, region_format(region, "%s.", name),
                    region_format(region, "%s)", inner.bytes), depth + 1);
        text_free(&inner);
        duckdb_free(member);
        at = after_element(survey, at);
    }
    duckdb_destroy_logical_type(&type);
}

static bool find_columns(Survey *survey, Error *error)
{
    Query query;
    const bool found = query_start(
        &query, region_format(survey->region, "SELECT * FROM " READ_PARQUET " LIMIT 0", survey->descriptor),
        error);
    const int64_t count = found ? (int64_t)duckdb_column_count(&query.result) : 0;
    for (int64_t i = 0, at = 1; i < count && at < survey->elements.count; i++, at = after_element(survey, at))
        add_columns(survey, duckdb_column_logical_type(&query.result, (idx_t)i), at, "",
                    region_format(survey->region, "#%" PRId64, i + 1), 0);
    query_finish(&query);
    return found;
}

static const char *copy_text(Region *region, ParquetText text)
{
    return region_format(region, "%.*s", (int)text.length, text.bytes ? text.bytes : "");
}

static void take_element(Survey *survey, const Query *query, int64_t row)
{
    const Element element = {copy_text(survey->region, query_text(query, 0, row)),
                             max64(query_integer(query, 1, row), 0), query_integer(query, 2, row) != 0};
    if (element.children == 0)
        APPEND(survey->region, survey->leaves, survey->elements.count);
    APPEND(survey->region, survey->elements, element);
}

/* A batch is a fixed number of rows however long they are, and DuckDB holds a few copies of it. */
static void take_column_chunk(Survey *survey, const Query *query, int64_t row)
{
    enum { COPIES = 4 };
    const int64_t leaf = query_integer(query, 0, row),
                  rows = max64(0, min64(query_integer(query, 1, row), HUGE_SIZE));
    const int64_t values = max64(0, query_integer(query, 2, row)), bytes = query_integer(query, 3, row);
    if (leaf == 0)
        survey->file->base.rows = min64(survey->file->base.rows + rows, HUGE_SIZE);
    if (leaf < 0 || leaf >= survey->leaves.count || rows == 0)
        return;
    const int64_t row_bytes = max64(size_product(values, sizeof(double)), bytes) / rows;
    Element *element = &survey->elements.items[survey->leaves.items[leaf]];
    APPEND(survey->region, element->chunks,
           (ParquetExtent){max64(query_integer(query, 4, row), 0), query_integer(query, 5, row)});
    element->largest_chunk = max64(element->largest_chunk, bytes);
    element->batch_bytes = max64(
        element->batch_bytes, size_product(row_bytes, COPIES * min64(rows, (int64_t)duckdb_vector_size())));
}

static void take_arrow_schema(Survey *survey, const Query *query, int64_t row)
{
    const ParquetText schema = query_text(query, 0, row);
    if (schema.length > 0)
        survey->file->base.arrow_schema =
            (ParquetText){region_copy(survey->region, schema.bytes, (size_t)schema.length), schema.length};
}

/* `table` is one of DuckDB's functions that tell what is in the footer. */
static bool look_up(Survey *survey, const char *columns, const char *table, const char *condition,
                    RowTask *task, Error *error)
{
    Query query;
    bool going = query_start(&query,
                             region_format(survey->region, "SELECT %s FROM %s(" DESCRIPTOR_PATH ") %s",
                                           columns, table, survey->descriptor, condition),
                             error);
    while (going && (going = query_next(&query, error)) && query.rows > 0)
        for (int64_t row = 0; row < query.rows; row++)
            task(survey, &query, row);
    query_finish(&query);
    return going;
}

const ParquetFile *schema_describe(Region *region, int descriptor, int64_t memory_bytes, Error *error)
{
    Survey survey = {region, descriptor, NEW(region, DescribedFile), memory_bytes};
    const bool described =
        session_start(memory_bytes, error) &&
        look_up(&survey, "name, num_children::BIGINT, (logical_type = 'NullType()')::BIGINT",
                "parquet_schema", "", take_element, error) &&
        look_up(&survey,
                "column_id, row_group_num_rows, num_values, total_uncompressed_size, "
                "least(nullif(dictionary_page_offset, 0), data_page_offset), total_compressed_size",
                "parquet_metadata", "", take_column_chunk, error) &&
        look_up(&survey, "from_base64(decode(value))", "parquet_kv_metadata", "WHERE key = 'ARROW:schema'",
                take_arrow_schema, error) &&
        find_columns(&survey, error);
    return described ? &survey.file->base : NULL;
}
