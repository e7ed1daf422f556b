/* Encodes Event messages, and frames them as checksummed records. */
#include "engine/record/tensorboard.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/utf8.h"
#include "engine/record/history.h"
#include "engine/record/output_folder.h"
#include "engine/record/tensorboard.pb-c.h"
#include "engine/store/atomic_file.h"
#include "engine/store/checksum.h"

static void append_with_checksum(Text *record, const void *bytes, size_t count)
{
    const uint32_t checksum = htole32(masked_crc32c(bytes, count));
    text_append_bytes(record, bytes, count);
    text_append_bytes(record, (const char *)&checksum, sizeof checksum);
}

/* A record is the event's length and then the event, each followed by its checksum. */
static bool write_event(const TensorBoard *board, const Tensorboard__Event *event, Error *error)
{
    uint8_t *packed = allocate(tensorboard__event__get_packed_size(event));
    const size_t size = tensorboard__event__pack(event, packed);
    const uint64_t length = htole64(size);
    Text record = {0};
    append_with_checksum(&record, &length, sizeof length);
    append_with_checksum(&record, packed, size);
    const bool written = file_write_fully(board->descriptor, record.bytes, record.length) ||
                         file_fail_to_write(error, board->path, errno);
    text_free(&record);
    free(packed);
    return written;
}

/* A tag can hold a target's name, which may be any bytes, but a protobuf string must be UTF-8. */
static Tensorboard__Scalar *new_scalar(Region *region, const char *tag, double value)
{
    Text valid = {0};
    utf8_append_valid(&valid, tag);
    Tensorboard__Scalar *scalar = NEW(region, Tensorboard__Scalar);
    tensorboard__scalar__init(scalar);
    scalar->tag = region_text(region, text_string(&valid));
    scalar->value = (float)value;
    text_free(&valid);
    return scalar;
}

bool tensorboard_add(TensorBoard *board, const HistoryRow *row, Error *error)
{
    Region region = {0};
    LIST(Tensorboard__Scalar *) scalars = {0};
    for (int64_t i = 0; i < row->scores.count; i++)
        APPEND(&region, scalars, new_scalar(&region, row->scores.items[i].name, row->scores.items[i].value));
    APPEND(&region, scalars, new_scalar(&region, "learning_rate", row->learning_rate));
    APPEND(&region, scalars, new_scalar(&region, "epoch", (double)row->epoch));

    Tensorboard__Summary summary = TENSORBOARD__SUMMARY__INIT;
    summary.scalars = scalars.items;
    summary.n_scalars = (size_t)scalars.count;
    Tensorboard__Event event = TENSORBOARD__EVENT__INIT;
    event.wall_time = board->origin + row->seconds;
    event.has_step = true;
    event.step = row->step;
    event.summary = &summary;
    const bool written = write_event(board, &event, error);
    region_free(&region);
    return written;
}

static bool add_old_row(void *board, const HistoryRow *row, Error *error)
{
    return tensorboard_add(board, row, error);
}

/*
 * The file is rewritten in place and not replaced. A step's record is as long as it was before, so a
 * TensorBoard that has the file open reads on from where it stood.
 */
bool tensorboard_open(TensorBoard *board, Region *region, const char *run, Scores names, double seconds,
                      Error *error)
{
    const char *path = path_in(region, run, TENSORBOARD_FILE);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return file_fail_to_write(error, path, errno);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *board = (TensorBoard){path, descriptor, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - seconds};
    Tensorboard__Event first = TENSORBOARD__EVENT__INIT;
    first.wall_time = board->origin;
    first.file_version = "brain.Event:2";
    TRY(write_event(board, &first, error));
    return history_read(run, names, add_old_row, board, error);
}

void tensorboard_close(TensorBoard *board)
{
    if (board->path)
        close(board->descriptor);
    *board = (TensorBoard){0};
}
