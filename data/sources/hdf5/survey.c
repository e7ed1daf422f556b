/* An HDF5 file as a source: finds the datasets of a group, and the program whose conventions they follow. */
#include "data/sources/hdf5/attributes.h"
#include "data/sources/hdf5/matlab.h"
#include "data/sources/hdf5/pandas.h"
#include "data/sources/kinds.h"

enum { GROUPS_SHOWN = 8 };

typedef struct {
    Hdf5File *file;
    const SourceContext *context;
    Region *region;
    const char *inside;
    bool is_entry;                    /* as in its Location */
    TextList names, datasets, groups; /* within the group */
} Survey;

static herr_t note_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group, (void)link;
    Survey *survey = context;
    APPEND(survey->region, survey->names, region_text(survey->region, name));
    return 0;
}

/* netCDF keeps an empty dataset for a dimension that has no variable, and MATLAB its own groups under '#'. */
static bool is_bookkeeping(const Survey *survey, hid_t object, const char *name)
{
    const char *title = attribute_text(survey->region, object, "NAME");
    return text_equal(name, "#refs#") || text_equal(name, "#subsystem#") ||
           (title && strstr(title, "netCDF dimension but not a netCDF variable") &&
            survey->context->version >= PREPROCESSING_V2);
}

/* What cannot be opened counts as a dataset, so that it is refused by name. */
static bool list_group(Survey *survey, const char *path)
{
    survey->names = survey->datasets = survey->groups = (TextList){0};
    hid_t group = hdf5_open_object(survey->file, survey->file->file, path, NULL);
    bool listed = H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, note_link, survey) >= 0;
    for (int64_t i = 0; listed && i < survey->names.count; i++) {
        const char *name = survey->names.items[i];
        hid_t object = hdf5_open_object(survey->file, group, name, NULL);
        H5I_type_t kind = H5Iget_type(object);
        bool counts = kind != H5I_DATATYPE && !is_bookkeeping(survey, object, name);
        if (counts && kind == H5I_GROUP)
            APPEND(survey->region, survey->groups, name);
        else if (counts)
            APPEND(survey->region, survey->datasets, name);
        H5Oclose(object);
    }
    H5Oclose(group);
    return listed;
}

static bool fail_listing(const Survey *survey, const char *group, Error *error)
{
    TextList names = survey->groups;
    for (int64_t i = 0; i < survey->datasets.count; i++)
        APPEND(survey->region, names, survey->datasets.items[i]);
    for (int64_t i = 0; i < min64(names.count, GROUPS_SHOWN); i++)
        error_append(error, "%s%s", i ? ", " : "; it has ",
                     path_within(survey->region, group, names.items[i]));
    return false;
}

static bool fail_to_find(Survey *survey, const char *inside, Error *error)
{
    const char *parent = path_folder(survey->region, inside);
    if (!list_group(survey, parent))
        list_group(survey, parent = "/");
    error_set(error, STATUS_DATA, "%s has no group or dataset '%s'", survey->file->path, inside);
    return fail_listing(survey, parent, error);
}

static void list_dataset(Survey *survey, const char *path, bool alone, MatlabGroup *matlab,
                         SourceColumnList *source_columns)
{
    PreprocessingVersion version = survey->context->version;
    MatlabLayout layout = {0};
    if (version >= PREPROCESSING_V2)
        layout = matlab_layout(matlab, path);
    int64_t before = source_columns->count;
    hdf5_list_columns(survey->file, path, alone, layout.reversed, version, source_columns);
    for (int64_t i = before; layout.refusal && i < source_columns->count; i++)
        source_columns->items[i].refusal = layout.refusal;
    if (!layout.reversed || !survey->is_entry || source_columns->count != before + 1)
        return;
    SourceColumnList as_stored = {0};
    hdf5_list_columns(survey->file, path, alone, false, version, &as_stored);
    source_columns->items[before].as_stored = as_stored.items;
}

/* pandas reads the only frame of a file without its key, and so do we. */
static const char *find_frame(Survey *survey, const char *group)
{
    if (survey->context->version < PREPROCESSING_V2)
        return NULL;
    if (pandas_is_frame(survey->file, group))
        return group;
    if (survey->datasets.count > 0 || survey->groups.count != 1)
        return NULL;
    const char *only = path_within(survey->region, group, survey->groups.items[0]);
    return pandas_is_frame(survey->file, only) && list_group(survey, only) ? only : NULL;
}

static bool list_datasets(Survey *survey, bool is_group, SourceColumnList *source_columns, Error *error)
{
    Hdf5File *file = survey->file;
    const char *inside = survey->inside;
    const char *group = is_group ? inside : path_folder(survey->region, inside);
    MatlabGroup matlab = {file, group};
    if (is_group && !list_group(survey, group))
        return fail(error, STATUS_DATA, "%s is damaged: its datasets cannot be listed", file->base.name);
    const char *frame =
        is_group || text_equal(inside + strlen(group), "table") ? find_frame(survey, group) : NULL;
    if (!is_group)
        list_dataset(survey, inside, true, &matlab, source_columns);
    for (int64_t i = 0; i < survey->datasets.count; i++)
        list_dataset(survey, path_within(survey->region, frame ? frame : group, survey->datasets.items[i]),
                     survey->datasets.count == 1, &matlab, source_columns);
    if (frame) {
        survey->groups.count = 0;
        TRY(pandas_arrange(file, frame, source_columns, error));
    }
    for (int64_t i = 0; (frame || file->datasets.count == 1) && i < file->datasets.count; i++)
        if (!file->datasets.items[i]->has_pointers && source_columns->count > 1)
            file->base.record_bytes += file->datasets.items[i]->row_bytes;
    return true;
}

static bool survey_inside(Survey *survey, Error *error)
{
    Hdf5File *file = survey->file;
    SourceFile *source_file = &file->base;
    const char *inside = survey->inside, *why = NULL;
    TRY(hdf5_wake(file, error));
    hid_t object = hdf5_open_object(file, file->file, inside, &why);
    H5I_type_t kind = H5Iget_type(object);
    H5Oclose(object);
    if (why)
        return fail(error, STATUS_DATA, "%s cannot be read: %s", source_file->name, why);
    if (kind != H5I_DATASET && kind != H5I_GROUP)
        return fail_to_find(survey, inside, error);
    SourceColumnList source_columns = {0};
    TRY(list_datasets(survey, kind == H5I_GROUP, &source_columns, error));
    for (int64_t i = 0; i < source_columns.count; i++) {
        const SourceColumn *source_column = &source_columns.items[i];
        source_file_add_column(source_file, survey->region, *source_column);
        /* It may be a compound, whose members cannot be told. */
        if (source_column->refusal && source_column->rows == 0 && !source_file->advice)
            source_file->advice = region_format(survey->region, "%s cannot be read: %s",
                                                source_column->origin, source_column->refusal);
    }
    if (survey->groups.count > 0)
        source_file->advice =
            region_format(survey->region, "to read a group, write it as in %s:%s", file->path,
                          path_within(survey->region, inside, survey->groups.items[0]));
    else if (source_columns.count == 1 && source_file->advice)
        return fail(error, STATUS_DATA, "%s", source_file->advice);
    if (source_file->columns.count > 0)
        return true;
    error_set(error, STATUS_DATA, "%s has no dataset with rows", source_file->name);
    fail_listing(survey, inside, error);
    if (source_file->advice)
        error_append(error, "; %s", source_file->advice);
    return false;
}

static bool starts_with(const Location *location, const char *signature)
{
    return slice_take_prefix(&(Slice){location->head.bytes, location->head.length}, signature);
}

/* Of a file that the same programs wrote before they took up HDF5; or NULL. */
static const char *describe_forerunner(const Location *location)
{
    if (starts_with(location, "MATLAB 5.0 MAT"))
        return "a MATLAB file older than version 7.3; save it again with save(FILE, '-v7.3'), or as CSV";
    if (starts_with(location, "CDF\1") || starts_with(location, "CDF\2") || starts_with(location, "CDF\5"))
        return "a classic netCDF file; convert it with nccopy -k nc4";
    return NULL;
}

static void close_file(SourceFile *self)
{
    dictionary_free(&((Hdf5File *)self)->watched_paths);
}

static bool open_file(SourceFile *source_file, const Location *location, const SourceContext *context,
                      Error *error)
{
    Hdf5File *file = (Hdf5File *)source_file;
    file->region = context->region;
    file->path = hdf5_watch(file, location->path);
    file->file = H5I_INVALID_HID;
    file->is_isolated = context->is_isolated;
    source_file->close = close_file;
    hdf5_connect_readers(file);
    if (describe_forerunner(location))
        return fail(error, STATUS_DATA, "%s is %s", file->path, describe_forerunner(location));
    char *inside = region_text(context->region, location->inside ? location->inside : "/");
    for (size_t length = strlen(inside); length > 1 && inside[length - 1] == '/';)
        inside[--length] = '\0';
    Survey survey = {file, context, context->region, inside, location->is_entry};
    return survey_inside(&survey, error);
}

/* The signature may also follow a user block, as in MATLAB's files. */
static bool claims(const Location *location)
{
    if ((location->inside && *location->inside == '/') || starts_with(location, "\x89HDF\r\n\x1a\n") ||
        starts_with(location, "MATLAB 7.3 MAT") || describe_forerunner(location))
        return true;
    const char *dot = strrchr(location->path, '.');
    if (!dot || location->head.length == 0 || !strstr(".h5 .hdf5 .hdf .mat .nc", dot))
        return false;
    hdf5_enter();
    return H5Fis_hdf5(location->path) > 0;
}

const SourceKind hdf5_source = {claims, open_file, sizeof(Hdf5File), .is_fragile = true, .has_parts = true};
