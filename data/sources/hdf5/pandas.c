/* Finds a frame's columns in the blocks that pandas stores them in. */
#include "data/sources/hdf5/pandas.h"

#include "data/sources/hdf5/attributes.h"
#include "data/sources/hdf5/pandas_types.h"

#define PICKLED_REFUSAL                                                                                 \
    "pandas stored it as pickled Python objects, as its default format does with text; save the frame " \
    "with format='table'"

typedef struct {
    Hdf5File *file;
    Region *region;
    const char *path;
    hid_t group;
    SourceColumnList stored;     /* the datasets, or the members of the table */
    SourceColumnList index, own; /* what has been found in them */
    TextList order;              /* of the frame's columns */
} Frame;

bool pandas_is_frame(Hdf5File *file, const char *group)
{
    hid_t object = hdf5_open_object(file, file->file, group, NULL);
    const char *type = attribute_text(file->region, object, "pandas_type");
    H5Oclose(object);
    return text_equal(type, "frame") || text_equal(type, "series") || text_equal(type, "frame_table") ||
           text_equal(type, "series_table");
}

static bool fail_as_unknown(const Frame *frame, Error *error)
{
    return fail(
        error, STATUS_DATA,
        "%s:%s is a pandas frame that is damaged, or has complex numbers or columns with names of several "
        "levels; save it with real numbers and one plain name for each column",
        frame->file->path, frame->path);
}

static const SourceColumn *find_stored(SourceColumnList stored, const char *name)
{
    for (int64_t i = 0; i < stored.count; i++)
        if (text_equal(stored.items[i].name, name))
            return &stored.items[i];
    return NULL;
}

/* PyTables stores strings and numbers as they are, and pickles all else. NULL if it is absent. */
static const Pickled *attribute_value(Region *region, hid_t object, const char *name)
{
    const char *text = attribute_text(region, object, name);
    double number;
    if (!text && attribute_numbers(object, name, &number, 1))
        text = region_text(region, numeral_spell(number, false).text);
    const Pickled *pickled = pickle_parse(region, text);
    return pickled || !text ? pickled : region_copy(region, &(Pickled){PICKLED_ATOM, text}, sizeof *pickled);
}

/* Of the dataset that holds a stored column. */
static const Pickled *stored_attribute(const Frame *frame, const SourceColumn *stored, const char *name)
{
    Hdf5Dataset *dataset = ((const Hdf5Column *)stored->handle)->dataset;
    bool opened = hdf5_open_rows(frame->file, dataset, 0, 0, &(Error){0});
    return opened ? attribute_value(frame->region, dataset->id, name) : NULL;
}

/* One of the values in each row of a stored column. */
static SourceColumn pick(const Frame *frame, const SourceColumn *stored, int64_t element, const char *name,
                         PandasType type)
{
    SourceColumn source_column = *stored;
    Hdf5Column *column = source_column.handle = region_copy(frame->region, stored->handle, sizeof *column);
    column->is_element = true;
    column->element = element;
    source_column.name = name;
    source_column.shape.rank = 0;
    source_column.fragile_bytes = max64(column->dataset->row_bytes, 1);
    source_column.refusal = column->dataset->refusal;
    if (!source_column.refusal && column->dataset->has_pointers)
        source_column.refusal = PICKLED_REFUSAL;
    if (!source_column.refusal && element >= shape_count(stored->shape))
        source_column.refusal = "it is damaged: its block has fewer columns than names";
    pandas_apply_type(frame->file, type, &source_column);
    return source_column;
}

static bool read_classes(const Frame *frame, const SourceColumn *classes, PandasType *type, Error *error)
{
    TextList *list = NEW(frame->region, TextList);
    type->classes = list;
    type->numeric_classes = !classes->looks_textual;
    return hdf5_read_labels(frame->file, classes, HUGE_SIZE, list, error);
}

/* Row numbers measure nothing, so an index of them that has no name is read only by those who ask for it. */
static void add_index(Frame *frame, const SourceColumn *stored, const char *name, const char *unnamed,
                      PandasType type)
{
    SourceColumn source_column = pick(frame, stored, 0, name ? name : unnamed, type);
    source_column.only_by_name = !name && (source_column.refusal || !source_column.looks_textual);
    APPEND(frame->region, frame->index, source_column);
}

static PandasType fixed_type(const Frame *frame, const SourceColumn *stored)
{
    const char *dtype = pickled_atom(stored_attribute(frame, stored, "value_type"));
    if (!dtype)
        dtype = pickled_atom(stored_attribute(frame, stored, "kind"));
    if (text_equal(pickled_atom(stored_attribute(frame, stored, "index_class")), "period"))
        dtype = "period";
    hid_t type = H5Dget_type(((const Hdf5Column *)stored->handle)->dataset->id);
    if (H5Tget_class(type) == H5T_BITFIELD)
        dtype = "bool";
    H5Tclose(type);
    return (PandasType){dtype, stored_attribute(frame, stored, "tz"),
                        pickled_atom(stored_attribute(frame, stored, "nan_rep"))};
}

static bool read_fixed_names(const Frame *frame, const char *dataset, TextList *names, Error *error)
{
    const SourceColumn *stored = find_stored(frame->stored, dataset);
    if (!stored)
        return fail_as_unknown(frame, error);
    const char *unreadable = ((const Hdf5Column *)stored->handle)->dataset->refusal;
    if (unreadable) /* as under a compression filter that is not installed */
        return fail(error, STATUS_DATA, "%s cannot be read: %s", stored->origin, unreadable);
    SourceColumn source_column = pick(frame, stored, 0, dataset, fixed_type(frame, stored));
    if (source_column.refusal)
        return fail_as_unknown(frame, error);
    return hdf5_read_labels(frame->file, &source_column, HUGE_SIZE, names, error);
}

/* An index of several levels has, for each, its distinct values and the rows' codes. */
static bool add_fixed_index(Frame *frame, const char *axis, Error *error)
{
    Region *region = frame->region;
    const SourceColumn *plain = find_stored(frame->stored, axis);
    if (plain && stored_attribute(frame, plain, "shape"))
        return fail(error, STATUS_DATA, "%s:%s has no rows", frame->file->path, frame->path);
    if (plain)
        add_index(frame, plain, pickled_atom(stored_attribute(frame, plain, "name")), "index",
                  fixed_type(frame, plain));
    for (int level = 0; !plain; level++) {
        const SourceColumn *codes =
            find_stored(frame->stored, region_format(region, "%s_label%d", axis, level));
        const SourceColumn *values =
            find_stored(frame->stored, region_format(region, "%s_level%d", axis, level));
        if (!codes || !values)
            break;
        SourceColumn classes = pick(frame, values, 0, values->name, fixed_type(frame, values));
        PandasType type = {0};
        if (!classes.refusal)
            TRY(read_classes(frame, &classes, &type, error));
        add_index(
            frame, classes.refusal ? values : codes, pickled_atom(stored_attribute(frame, values, "name")),
            region_format(region, "level_%d", level), classes.refusal ? fixed_type(frame, values) : type);
    }
    return true;
}

static bool find_fixed(Frame *frame, Error *error)
{
    Region *region = frame->region;
    const SourceColumn *series = find_stored(frame->stored, "values");
    TRY(add_fixed_index(frame, series ? "index" : "axis1", error));
    if (series) {
        const char *name = pickled_atom(attribute_value(region, frame->group, "name"));
        APPEND(region, frame->order, name ? name : "values");
        APPEND(region, frame->own, pick(frame, series, 0, frame->order.items[0], fixed_type(frame, series)));
        return true;
    }
    TRY(read_fixed_names(frame, "axis0", &frame->order, error));
    for (int block = 0;; block++) {
        const SourceColumn *values =
            find_stored(frame->stored, region_format(region, "block%d_values", block));
        if (!values)
            return true;
        TextList names = {0};
        TRY(read_fixed_names(frame, region_format(region, "block%d_items", block), &names, error));
        PandasType type = fixed_type(frame, values);
        for (int64_t i = 0; i < names.count; i++)
            APPEND(region, frame->own, pick(frame, values, i, names.items[i], type));
    }
}

static const Pickled *member_attribute(const Frame *frame, const SourceColumn *member, const char *suffix)
{
    return stored_attribute(frame, member, region_format(frame->region, "%s_%s", member->name, suffix));
}

/* A column's categories are a series in a table of its own, which is left out if there are none. */
static bool read_table_classes(const Frame *frame, const SourceColumn *member, PandasType *type, Error *error)
{
    SourceColumnList series = {0};
    const char *meta = region_format(frame->region, "meta/%s/meta/table", member->name);
    hdf5_list_columns(frame->file, path_within(frame->region, frame->path, meta), true, false,
                      PREPROCESSING_V2, &series);
    const SourceColumn *values = find_stored(series, "values");
    type->classes = NEW(frame->region, TextList);
    if (!values)
        return true;
    SourceColumn classes = pick(frame, values, 0, values->name,
                                (PandasType){pickled_atom(member_attribute(frame, values, "dtype"))});
    bool read = read_classes(frame, &classes, type, error);
    hdf5_close_dataset(((Hdf5Column *)values->handle)->dataset);
    frame->file->datasets.count--;
    return read;
}

static bool add_table_member(Frame *frame, const SourceColumn *member, const Pickled *about, Error *error)
{
    const Pickled *kind = member_attribute(frame, member, "kind");
    PandasType type = {pickled_atom(member_attribute(frame, member, "dtype")), pickled_get(about, "tz"),
                       pickled_atom(member_attribute(frame, member, "nan_rep"))};
    if (pickled_atom(kind)) {
        const Pickled *frequency = pickled_get(about, "freq");
        bool is_period = text_equal(kind->text, "integer") && frequency && frequency->kind != PICKLED_NONE;
        type.dtype = is_period ? "period" : kind->text;
        add_index(frame, member, pickled_atom(pickled_get(about, "index_name")), "index", type);
        return true;
    }
    if (!type.gap)
        type.gap = pickled_atom(attribute_value(frame->region, frame->group, "nan_rep"));
    if (text_equal(pickled_atom(member_attribute(frame, member, "meta")), "category"))
        TRY(read_table_classes(frame, member, &type, error));
    for (int64_t i = 0; pickled_item(kind, i); i++) {
        const char *name = pickled_atom(pickled_item(kind, i));
        if (!name)
            return fail_as_unknown(frame, error);
        APPEND(frame->region, frame->own, pick(frame, member, i, name, type));
    }
    return true;
}

static bool find_table(Frame *frame, Error *error)
{
    /* [(1, [name, ...])] */
    const Pickled *axes = attribute_value(frame->region, frame->group, "non_index_axes");
    const Pickled *names = pickled_item(pickled_item(axes, 0), 1);
    for (int64_t i = 0; pickled_item(names, i); i++)
        APPEND(frame->region, frame->order, pickled_atom(pickled_item(names, i)));
    const Pickled *info = attribute_value(frame->region, frame->group, "info");
    for (int64_t i = 0; i < frame->stored.count; i++) {
        const SourceColumn *member = &frame->stored.items[i];
        const Hdf5Dataset *table = ((const Hdf5Column *)member->handle)->dataset;
        if (table->refusal)
            return fail(error, STATUS_DATA, "%s cannot be read: %s", member->origin, table->refusal);
        if (table->has_pointers)
            return fail_as_unknown(frame, error);
        TRY(add_table_member(frame, member, pickled_get(info, member->name), error));
    }
    return true;
}

/* The index, the columns in the frame's order, and then what is stored, where those leave its name free. */
static bool put_in_order(const Frame *frame, SourceColumnList *source_columns, Error *error)
{
    Dictionary names = {0};
    for (int64_t i = 0; i < frame->own.count; i++)
        dictionary_add(&names, slice_of(frame->own.items[i].name));
    bool known =
        frame->order.count > 0 && names.count == frame->own.count && names.count == frame->order.count;
    *source_columns = (SourceColumnList){0};
    for (int64_t i = 0; i < frame->index.count; i++)
        if (dictionary_find(&names, slice_of(frame->index.items[i].name)) < 0)
            APPEND(frame->region, *source_columns, frame->index.items[i]);
    for (int64_t i = 0; known && i < frame->order.count; i++) {
        int32_t code = frame->order.items[i] ? dictionary_find(&names, slice_of(frame->order.items[i])) : -1;
        if ((known = code >= 0))
            APPEND(frame->region, *source_columns, frame->own.items[code]);
    }
    for (int64_t i = 0; i < frame->stored.count; i++) {
        SourceColumn stored = frame->stored.items[i];
        stored.only_by_name = true;
        if (dictionary_find(&names, slice_of(stored.name)) < 0 && !find_stored(frame->index, stored.name))
            APPEND(frame->region, *source_columns, stored);
    }
    dictionary_free(&names);
    return known || fail_as_unknown(frame, error);
}

bool pandas_arrange(Hdf5File *file, const char *group, SourceColumnList *source_columns, Error *error)
{
    Frame frame = {file, file->region, group, hdf5_open_object(file, file->file, group, NULL),
                   *source_columns};
    bool found =
        H5Aexists(frame.group, "table_type") > 0 ? find_table(&frame, error) : find_fixed(&frame, error);
    H5Oclose(frame.group);
    return found && put_in_order(&frame, source_columns, error);
}
