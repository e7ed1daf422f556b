/* Looks at a column that may name video files. */
#include <math.h>

#include "data/encoders/image_options.h"
#include "data/images/video.h"
#include "data/sources/video_formats.h"
#include "data/survey/parts.h"

enum { SAMPLED_ROWS = 20 };

/* As for images. The frames of the first give the size, and the longest its seconds. */
void profile_look_for_videos(Profile *profile, Column *column)
{
    Table *table = column->table;
    const Feature feature = {.table = table, .column = column};
    const VideoRequest request = {{.memory_bytes = storage_spare_bytes(&table->storage) / 2}, {.sample = 1}};
    const int64_t rows = min64(table->rows, SAMPLED_ROWS);
    TextScan cells = text_scan_start(column);
    Region scratch = {0};
    Error reason = {0};
    int64_t named = 0;
    for (int64_t i = 0; i < rows; i++) {
        int64_t row = i * table->rows / rows;
        Slice cell = text_scan_at(&cells, row);
        if (!video_is_named(region_format(&scratch, "%.*s", (int)cell.length, cell.bytes)))
            continue;
        named++;
        VideoFacts facts;
        if (!video_measure((VideoSource){image_path_of(&scratch, &feature, row, cell)}, &request, &facts,
                           &reason))
            continue;
        if (profile->content != CONTENT_VIDEO)
            profile->shape = SHAPE(facts.height, facts.width);
        profile->content = CONTENT_VIDEO;
        profile->seconds = fmax(profile->seconds, facts.seconds);
    }
    if (profile->content != CONTENT_VIDEO && 2 * named > rows)
        profile->left_out =
            region_format(table->region, "names videos that cannot be read (%s)", reason.message);
    region_free(&scratch);
    text_scan_finish(&cells);
}
