/* Encodes Event messages, and frames them as checksummed records. */
#include "engine/record/tensorboard.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/utf8.h"
#include "engine/core/formulas.h"
#include "engine/record/history.h"
#include "engine/record/output_folder.h"
#include "engine/store/atomic_file.h"

/* The keys of the few protobuf fields in use: a field's number, then three bits for its encoding. */
enum { VARINT = 0, EIGHT_BYTES = 1, COUNTED = 2, FOUR_BYTES = 5 };
enum {
    EVENT_WALL_TIME = 1 << 3 | EIGHT_BYTES,
    EVENT_STEP = 2 << 3 | VARINT,
    EVENT_FILE_VERSION = 3 << 3 | COUNTED,
    EVENT_SUMMARY = 5 << 3 | COUNTED,
    SUMMARY_VALUE = 1 << 3 | COUNTED,
    VALUE_TAG = 1 << 3 | COUNTED,
    VALUE_NUMBER = 2 << 3 | FOUR_BYTES,
};

uint32_t tensorboard_checksum(const char *bytes, size_t count)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        crc ^= (uint8_t)bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
    }
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8U;
}

static void put_little_endian(Text *out, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        text_append_bytes(out, &(char){(char)(value >> 8 * i)}, 1);
}

static void put_varint(Text *out, uint64_t value)
{
    for (; value >= 128; value >>= 7)
        put_little_endian(out, value | 128, 1);
    put_little_endian(out, value, 1);
}

/* Frees `content`. */
static void put_counted(Text *out, int key, Text *content)
{
    put_varint(out, (uint64_t)key);
    put_varint(out, content->length);
    text_append_bytes(out, text_string(content), content->length);
    text_free(content);
}

static void put_text(Text *out, int key, const char *text)
{
    Text valid = {0};
    utf8_append_valid(&valid, text);
    put_counted(out, key, &valid);
}

static void put_scalar(Text *summary, const char *tag, double number)
{
    Text value = {0};
    put_text(&value, VALUE_TAG, tag);
    put_varint(&value, VALUE_NUMBER);
    put_little_endian(&value, float_bits((float)number), 4);
    put_counted(summary, SUMMARY_VALUE, &value);
}

static Text start_event(double wall_time)
{
    Text event = {0};
    uint64_t bits;
    memcpy(&bits, &wall_time, sizeof bits);
    put_varint(&event, EVENT_WALL_TIME);
    put_little_endian(&event, bits, 8);
    return event;
}

/* Frees `event`. */
static bool write_event(const TensorBoard *board, Text *event, Error *error)
{
    Text record = {0};
    put_little_endian(&record, event->length, 8);
    put_little_endian(&record, tensorboard_checksum(record.bytes, record.length), 4);
    text_append_bytes(&record, event->bytes, event->length);
    put_little_endian(&record, tensorboard_checksum(event->bytes, event->length), 4);
    bool written = write_fully(board->descriptor, record.bytes, record.length) ||
                   fail_to_write(error, board->path, errno);
    text_free(&record);
    text_free(event);
    return written;
}

bool tensorboard_add(TensorBoard *board, const HistoryRow *row, Error *error)
{
    Text event = start_event(board->origin + row->seconds), summary = {0};
    for (int64_t i = 0; i < row->scores.count; i++)
        put_scalar(&summary, row->scores.items[i].name, row->scores.items[i].value);
    put_scalar(&summary, "learning_rate", row->learning_rate);
    put_scalar(&summary, "epoch", (double)row->epoch);
    put_varint(&event, EVENT_STEP);
    put_varint(&event, (uint64_t)row->step);
    put_counted(&event, EVENT_SUMMARY, &summary);
    return write_event(board, &event, error);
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
        return fail_to_write(error, path, errno);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *board = (TensorBoard){path, descriptor, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - seconds};
    Text version = start_event(board->origin);
    put_text(&version, EVENT_FILE_VERSION, "brain.Event:2");
    return write_event(board, &version, error) && history_read(run, names, add_old_row, board, error);
}

void tensorboard_close(TensorBoard *board)
{
    if (board->path)
        close(board->descriptor);
    *board = (TensorBoard){0};
}
