/* Decodes text files with iconv. */
#include "data/sources/text_file.h"

#include <errno.h>
#include <uchardet/uchardet.h>

#include "data/sources/formats.h"
#include "engine/base/on_demand.h"

#define WESTERN "WINDOWS-1252"

#define UCHARDET_FUNCTIONS(X) \
    X(uchardet_new) X(uchardet_handle_data) X(uchardet_data_end) X(uchardet_get_charset) X(uchardet_delete)

typedef struct {
    UCHARDET_FUNCTIONS(ON_DEMAND_POINTER)
} Uchardet;

static const char *const uchardet_names[] = {UCHARDET_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libuchardet = {"libuchardet.so.0", "libuchardet0", uchardet_names};

bool text_file_open(TextFile *file, const char *path, const char *name, const char *encoding,
                    Storage *storage, Error *error)
{
    *file = (TextFile){.encoding = encoding};
    return byte_stream_open(&file->stream, path, name, storage, error);
}

bool text_file_open_location(TextFile *file, const Location *location, const char *name, const char *encoding,
                             Storage *storage, Error *error)
{
    TRY(text_file_open(file, location->path, name, encoding, storage, error));
    file->stream.member = location->inside;
    return true;
}

static bool start_converting(TextFile *file, const char *encoding, Error *error)
{
    file->settled = true;
    if (slice_equals_any_case(slice_of(encoding), "utf-8") ||
        slice_equals_any_case(slice_of(encoding), "utf8"))
        return true;
    bool latin = slice_equals_any_case(slice_of(encoding), "latin-1");
    file->converter = iconv_open("UTF-8", latin ? "ISO-8859-1" : encoding);
    file->unit_bytes = strstr(encoding, "-16") ? 2 : strstr(encoding, "-32") ? 4 : 1;
    file->converting = (intptr_t)file->converter != -1;
    return file->converting ||
           fail(error, STATUS_USAGE, "unknown encoding '%.100s' in data.csv; try utf-8, utf-16 or latin-1",
                encoding);
}

/* By its byte-order mark, which is taken off, or by the zero bytes of UTF-16, which uchardet overlooks. */
static const char *evident_encoding(Buffer *raw)
{
    static const struct {
        Slice mark;
        const char *encoding;
    } marks[] = {{{"\xef\xbb\xbf", 3}, "UTF-8"},
                 {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
                 {{"\xff\xfe", 2}, "UTF-16LE"},
                 {{"\xfe\xff", 2}, "UTF-16BE"}};
    for (int64_t i = 0; i < COUNT_OF(marks); i++) {
        Slice mark = marks[i].mark;
        if (raw->length >= mark.length && memcmp(raw->bytes, mark.bytes, (size_t)mark.length) == 0) {
            buffer_drop_front(raw, mark.length);
            return marks[i].encoding;
        }
    }
    int64_t zeros[2] = {0}, looked = min64(raw->length, 1024);
    for (int64_t i = 0; i < looked; i++)
        zeros[i % 2] += raw->bytes[i] == 0;
    bool little = zeros[1] > zeros[0];
    return zeros[little] > looked / 4 && zeros[!little] <= looked / 50 ? (little ? "UTF-16LE" : "UTF-16BE")
                                                                       : NULL;
}

static bool start(TextFile *file, Error *error)
{
    enum { MOST_CONTROL_CODES = 4 };
    file->started = true;
    do
        TRY(byte_stream_read(&file->stream, &file->raw, error));
    while (file->raw.length < FORMAT_HEAD_BYTES && !file->stream.ended);
    const char *encoding = evident_encoding(&file->raw);
    if (encoding || file->encoding)
        TRY(start_converting(file, encoding ? encoding : file->encoding, error));
    if (file->unit_bytes > 1)
        return true;
    Slice head = {file->raw.bytes, file->raw.length};
    TRY(format_refuse_binary(file->stream.name, head, error));
    /* A zero byte below the first line is the fault of one cell, whose row is named later. */
    Slice first = line_take(&(Slice){head.bytes, head.length});
    bool is_text =
        format_control_codes(head) <= MOST_CONTROL_CODES && !memchr(first.bytes, 0, (size_t)first.length);
    return is_text || file->encoding || format_refuse_unknown(file->stream.name, error);
}

/* Western words have a few letters beyond ASCII each; those of other scripts have no others. */
static bool is_other_script(Slice text)
{
    enum { WORD = 4, FIRST_LETTER = 0xa1 };
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    int64_t letters = 0, in_words = 0;
    for (int64_t at = 0, run = 0; at < text.length; at++) {
        bool repeats = run > 0 && bytes[at] == bytes[at - 1];
        run = bytes[at] < FIRST_LETTER ? 0 : run + !repeats;
        letters += run > 0;
        in_words += repeats || run < WORD ? 0 : run == WORD ? WORD : 1;
    }
    return 2 * in_words > letters;
}

/* uchardet is asked only about other scripts: it takes Western text with few accents for Czech or Maltese. */
static bool detect_code_page(TextFile *file, Slice text, Error *error)
{
    file->code_page = (Label){WESTERN};
    if (!is_other_script(text))
        return start_converting(file, WESTERN, error);
    Uchardet with;
    TRY(on_demand_load(&libuchardet, &with, file->stream.name, error));
    uchardet_t detector = with.uchardet_new();
    with.uchardet_handle_data(detector, text.bytes, (size_t)text.length);
    with.uchardet_data_end(detector);
    file->code_page = slice_excerpt(slice_of(with.uchardet_get_charset(detector)));
    with.uchardet_delete(detector);
    const char *found = file->code_page.text;
    return (*found && !text_equal(found, WESTERN) && start_converting(file, found, error)) ||
           fail(error, STATUS_DATA,
                "%s is neither UTF-8 nor Western text; save it as UTF-8, or set data.csv.encoding, as to "
                "windows-1251, gbk or shift_jis",
                file->stream.name);
}

/* The first bytes beyond ASCII decide: text in a code page is almost never valid UTF-8. */
static bool settle_encoding(TextFile *file, Error *error)
{
    enum { LONGEST_CHARACTER = 4 };
    if (slice_is_ascii((Slice){file->raw.bytes, file->raw.length}))
        return true;
    if (!file->stream.ended)
        TRY(byte_stream_read(&file->stream, &file->raw, error));
    Slice text = {file->raw.bytes, file->raw.length};
    int64_t valid = 0, invalid = 0, end = text.length - (file->stream.ended ? 0 : LONGEST_CHARACTER);
    for (int64_t at = 0, length; at < end; at += max64(length, 1)) {
        uint32_t character;
        length = (int8_t)text.bytes[at] >= 0 ? 1 : slice_character(slice_from(text, at), &character);
        valid += length > 1;
        invalid += length == 0;
    }
    file->settled = valid > 0;
    return valid >= invalid || detect_code_page(file, text, error);
}

/* What cannot be converted becomes a byte that is not UTF-8, so that its row can be named later. */
static void convert(TextFile *file, Buffer *out)
{
    char *in = file->raw.bytes;
    size_t in_left = (size_t)file->raw.length;
    while (in_left > 0) {
        size_t out_left = 4 * in_left + 4;
        char *to = buffer_extend(out, (int64_t)out_left);
        bool stuck = iconv(file->converter, &in, &in_left, &to, &out_left) == (size_t)-1 && errno != E2BIG;
        bool waiting = stuck && errno == EINVAL && !file->stream.ended;
        out->length -= (int64_t)out_left;
        if (waiting)
            break;
        if (stuck) {
            size_t skipped = (size_t)min64(file->unit_bytes, (int64_t)in_left);
            buffer_append(out, "\xff", 1);
            in += skipped;
            in_left -= skipped;
        }
    }
    buffer_drop_front(&file->raw, file->raw.length - (int64_t)in_left);
}

/* Text that needs no converting is read straight into `out`. What turns out to need a look goes to `raw`. */
static bool read_more(TextFile *file, Buffer *out, Error *error)
{
    if (file->converting)
        return byte_stream_read(&file->stream, &file->raw, error);
    const int64_t before = out->length;
    const bool read = byte_stream_read(&file->stream, out, error);
    const Slice fresh = {out->bytes + before, out->length - before};
    if (!read || (!file->settled && !slice_is_ascii(fresh))) {
        buffer_append(&file->raw, fresh.bytes, fresh.length);
        out->length = before;
    }
    return read;
}

bool text_file_read(TextFile *file, Buffer *out, int64_t wanted, Error *error)
{
    buffer_extend(out, 0);
    if (!file->started)
        TRY(start(file, error));
    for (;;) {
        if (!file->settled)
            TRY(settle_encoding(file, error));
        if (file->converting) {
            convert(file, out);
        } else {
            buffer_append(out, file->raw.bytes, file->raw.length);
            file->raw.length = 0;
        }
        file->ended = file->stream.ended;
        if (file->ended || out->length >= wanted)
            return true;
        TRY(read_more(file, out, error));
    }
}

void text_file_report(TextFile *file, Reporter *reporter)
{
    if (!*file->code_page.text || file->reported)
        return;
    file->reported = true;
    bool is_western = text_equal(file->code_page.text, WESTERN);
    (is_western ? report_note : report_warning)(
        reporter, "%s is not UTF-8, and is taken for %s; set data.csv.encoding to say for certain%s",
        file->stream.name, file->code_page.text,
        is_western ? ", as to windows-1250 for Central European text" : "");
}

void text_file_rewind(TextFile *file)
{
    byte_stream_rewind(&file->stream);
    if (file->converting)
        iconv_close(file->converter);
    buffer_free(&file->raw);
    *file = (TextFile){file->stream, file->encoding, file->code_page, file->reported};
}

void text_file_close(TextFile *file)
{
    text_file_rewind(file);
    byte_stream_close(&file->stream);
}

Slice line_take(Slice *text)
{
    Slice line = {text->bytes, 0};
    while (line.length < text->length && line.bytes[line.length] != '\n' && line.bytes[line.length] != '\r')
        line.length++;
    *text = slice_from(*text, line.length);
    slice_take_prefix(text, "\r");
    slice_take_prefix(text, "\n");
    return line;
}

int64_t lines_length(Slice text)
{
    int64_t length = text.length;
    if (length > 0 && text.bytes[length - 1] == '\r') /* its LF may be still to come */
        length--;
    while (length > 0 && text.bytes[length - 1] != '\n' && text.bytes[length - 1] != '\r')
        length--;
    return length;
}

bool lines_end_in_lf(Slice text)
{
    enum { LINES_TRIED = 100 };
    int lead = 0;
    for (int i = 0; i < LINES_TRIED && text.length > 0; i++) {
        bool filled = line_take(&text).length > 0; /* Python on Windows may end lines in CR CR LF */
        lead += text.bytes[-1] == '\n' ? 1 : -(filled && text.bytes[-1] == '\r');
    }
    return lead > 0;
}
