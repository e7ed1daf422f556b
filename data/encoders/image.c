/* image: the path of an image file. */
#include "data/encoders/image_loader.h"
#include "data/sources/image_formats.h"

static bool add_row(ImageLoader *loader, int64_t row, Slice cell, Error *error)
{
    Feature *feature = loader->feature;
    if (!missing_has_text(feature->missing, cell, DECIMAL_POINT)) {
        Region scratch = {0};
        bool added = image_loader_add(loader, image_path_of(&scratch, feature, row, cell), row, error);
        region_free(&scratch);
        return added;
    }
    feature_lacks(feature, row);
    return (feature->is_target || table_reject(feature->table, feature->column, row, error,
                                               "column '%s' names no image", feature->name)) &&
           image_loader_add(loader, NULL, row, error);
}

static bool prepare(Feature *feature, Error *error)
{
    ImageLoader loader = {feature, .expected = feature->table->rows};
    feature->origins = cells_new(&feature->table->storage, sizeof(ImageFile), feature->table->rows);
    TextScan cells = text_scan_start(feature->column);
    bool going = true;
    for (int64_t row = 0; going && row < feature->table->rows; row++)
        going = add_row(&loader, row, text_scan_at(&cells, row), error);
    text_scan_finish(&cells);
    going = image_loader_finish(&loader, going, error);
    feature->cells = loader.images;
    return going;
}

static bool describe(Feature *feature, Error *error)
{
    bool described = image_describe(feature, 0, error);
    feature->verbatim = feature->field.type == TYPE_U8;
    return described;
}

const Encoder image_encoder = {
    {"image", "the path of a " IMAGE_FORMATS " file, relative to the table that names it", image_options,
     sizeof(ImageOptions)},
    FORM_TEXT,
    image_learned_options,
    sizeof(ImageLearned),
    sizeof(Scaling),
    .prepared_by = image_prepared_by,
    .check = image_options_check,
    .prepare = prepare,
    .describe = describe,
    .encode = scaling_encode,
};
