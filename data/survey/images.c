/* Looks at a column that may name image files. */
#include "data/encoders/image_options.h"
#include "data/sources/files.h"
#include "data/sources/image_formats.h"
#include "data/survey/parts.h"

enum { SAMPLED_ROWS = 100 };

/* Goes by rows from all over the column, since a folder's are sorted by class. The first gives the size. */
void profile_look_for_images(Profile *profile, Column *column)
{
    Table *table = column->table;
    const Feature feature = {.table = table, .column = column};
    const ImageRequest request = {
        {1, 1, 3}, .high = UINT16_MAX, .memory_bytes = storage_spare_bytes(&table->storage) / 2};
    const int64_t rows = min64(table->rows, SAMPLED_ROWS);
    TextScan cells = text_scan_start(column);
    Region scratch = {0};
    Error reason = {0};
    int64_t named = 0, least = UINT16_MAX, most = 0;
    for (int64_t i = 0; i < rows; i++) {
        int64_t row = i * table->rows / rows;
        Slice cell = text_scan_at(&cells, row);
        const char *name = region_format(&scratch, "%.*s", (int)cell.length, cell.bytes);
        if (!image_format_of_name(name) && !path_has_ending(name, ".npy") && !path_has_ending(name, ".npz"))
            continue;
        named++;
        const char *path = image_path_of(&scratch, &feature, row, cell);
        ImageFacts facts;
        if (!image_read(path, &request, NULL, &facts, &reason))
            continue;
        if (profile->shape.rank == 0)
            profile->shape = SHAPE(facts.height, facts.width);
        if (facts.deep && image_read(path, &request, (uint8_t[3]){0}, &facts, &reason)) {
            least = min64(least, facts.least);
            most = max64(most, facts.most);
        }
    }
    if (profile->shape.rank > 0) {
        profile->content = CONTENT_IMAGE;
        profile->least = (double)least;
        profile->most = (double)most;
    } else if (2 * named > rows) {
        profile->unreadable = true;
        profile->left_out =
            region_format(table->region, "names images that cannot be read (%s)", reason.message);
    }
    region_free(&scratch);
    text_scan_finish(&cells);
}
