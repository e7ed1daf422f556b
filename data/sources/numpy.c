/* A NumPy .npy file as one column, named after the file. */
#include "data/sources/numpy.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <utf8proc.h>

#include "data/sources/files.h"
#include "data/sources/kinds.h"
#include "data/sources/stored_numbers.h"
#include "data/sources/unzip.h"
#include "data/table/column_chunk.h"

enum { LONGEST_HEADER = 4096, HEAD_BYTES = 12 + LONGEST_HEADER, STEP_BYTES = 1 << 20, FORTRAN_ROWS = 1024 };

static const char CUT_SHORT[] = "it is cut short";

typedef struct {
    SourceFile base;
    const char *path;
    Stamp stamp;
    int64_t bytes;
    const char *member; /* of an .npz archive, which is unpacked to `storage` while it is read; or NULL */
    Storage *storage;
    int file; /* negative while it rests */
    int64_t start;
    char kind; /* NumPy's letter: b, i, u, f, or S and U for strings */
    bool big_endian, fortran_order;
    int64_t value_bytes;
} Numpy;

static bool unpack(Numpy *numpy, Error *error)
{
    Unzip unzip;
    Buffer bytes = {0};
    bool going = unzip_open(&unzip, numpy->path, error) && unzip_start(&unzip, numpy->member, error) &&
                 (numpy->file = storage_scratch_file(numpy->storage, error)) >= 0;
    for (int64_t offset = -1; going && offset < unzip.offset; bytes.length = 0) {
        offset = unzip.offset;
        going = unzip_read(&unzip, STEP_BYTES, &bytes, error) &&
                storage_write_file(numpy->storage, numpy->file, bytes.bytes, bytes.length, offset, error);
    }
    buffer_free(&bytes);
    unzip_close(&unzip);
    return going;
}

static bool read_bytes(Numpy *numpy, void *out, int64_t length, int64_t offset, Error *error)
{
    const char *path = numpy->path;
    if (numpy->file < 0 && numpy->member)
        TRY(unpack(numpy, error));
    if (numpy->file < 0 && (numpy->file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return file_fail(path, error);
    return file_read_at(numpy->file, path, out, length, offset, error);
}

static hid_t new_stored_type(const Numpy *numpy)
{
    int64_t bytes = numpy->value_bytes;
    hdf5_enter();
    if (numpy->kind == 'f' && bytes == 2)
        return stored_number_new_half(numpy->big_endian);
    hid_t whole = bytes == 1   ? H5T_STD_U8LE
                  : bytes == 2 ? H5T_STD_U16LE
                  : bytes == 4 ? H5T_STD_U32LE
                               : H5T_STD_U64LE;
    hid_t type = H5Tcopy(numpy->kind != 'f' ? whole : bytes == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE);
    if (numpy->kind == 'i')
        H5Tset_sign(type, H5T_SGN_2);
    if (numpy->big_endian)
        H5Tset_order(type, H5T_ORDER_BE);
    return type;
}

/* Where element `index` of a cell, counted with the last axis fastest, stands when the first is fastest. */
static int64_t fortran_index(Shape shape, int64_t index)
{
    int64_t place = 0;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        place = place * shape.sizes[axis] + index % shape.sizes[axis];
        index /= shape.sizes[axis];
    }
    return place;
}

static bool read_stored(Numpy *numpy, const SourceColumn *source_column, int64_t first, int64_t count,
                        char *out, Error *error)
{
    int64_t size = numpy->value_bytes, width = shape_count(source_column->shape);
    if (!numpy->fortran_order)
        return read_bytes(numpy, out, count * width * size, numpy->start + first * width * size, error);
    Buffer run = {0};
    bool read = true;
    for (int64_t i = 0; read && i < width; i++) {
        int64_t offset =
            numpy->start + (fortran_index(source_column->shape, i) * source_column->rows + first) * size;
        read = read_bytes(numpy, buffer_resize(&run, count * size), count * size, offset, error);
        for (int64_t row = 0; read && row < count; row++)
            memcpy(out + (row * width + i) * size, run.bytes + row * size, (size_t)size);
    }
    buffer_free(&run);
    return read;
}

static bool verify(SourceFile *self, Error *error)
{
    const Numpy *numpy = (const Numpy *)self;
    return stamp_check(numpy->path, &numpy->stamp, error);
}

/* No type is held narrower than it is stored, so values are converted where they land. */
static bool read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error)
{
    Numpy *numpy = (Numpy *)self;
    if (!read_stored(numpy, source_column, first, count, out, error) || !verify(self, error))
        return false;
    hid_t stored = new_stored_type(numpy);
    bool converted = stored_numbers_convert(stored, type, count * shape_count(source_column->shape), out);
    H5Tclose(stored);
    return converted || fail(error, STATUS_RESOURCE, "not enough memory to convert %s", self->name);
}

/* Rewrites UTF-32 as UTF-8 where it lies. */
static Slice decode_wide(const Numpy *numpy, char *value)
{
    Slice text = {value, 0};
    for (int64_t at = 0; at < numpy->value_bytes; at += 4) {
        uint32_t character = 0;
        for (int i = 0; i < 4; i++)
            character = character << 8 | (uint8_t)value[at + (numpy->big_endian ? i : 3 - i)];
        if (character == 0)
            break;
        /* Past Unicode's end, a surrogate stands in, which the table refuses as it does any invalid text. */
        text.length += utf8proc_encode_char(character > 0x10ffff ? 0xd800 : (int32_t)character,
                                            (uint8_t *)value + text.length);
    }
    return text;
}

/* A 64-bit integer to its last digit, which a double would round. */
static Label spell_integer(const Numpy *numpy, const char *value)
{
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    bits = numpy->big_endian ? be64toh(bits) : le64toh(bits);
    Label label;
    if (numpy->kind == 'i')
        snprintf(label.text, sizeof label.text, "%" PRId64, (int64_t)bits);
    else
        snprintf(label.text, sizeof label.text, "%" PRIu64, bits);
    return label;
}

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    Numpy *numpy = (Numpy *)self;
    int64_t size = numpy->value_bytes, step = max64(STEP_BYTES / size, 1);
    Buffer values = {0};
    bool read = true;
    for (int64_t done = 0; read && done < count; done += step) {
        int64_t rows = min64(step, count - done);
        read =
            read_stored(numpy, source_column, first + done, rows, buffer_resize(&values, rows * size), error);
        for (char *value = values.bytes; read && value < values.bytes + values.length; value += size) {
            if (numpy->kind == 'U')
                column_chunk_add_text(out, decode_wide(numpy, value));
            else if (numpy->kind == 'S')
                column_chunk_add_text(out, (Slice){value, (int64_t)strnlen(value, (size_t)size)});
            else
                column_chunk_add_text(out, slice_of(spell_integer(numpy, value).text));
        }
    }
    buffer_free(&values);
    return read;
}

static void rest(SourceFile *self)
{
    Numpy *numpy = (Numpy *)self;
    if (numpy->file >= 0)
        close(numpy->file);
    numpy->file = -1;
}

/* The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
static const char *header_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static const char *parse_type(Numpy *numpy, const char *text, SourceColumn *source_column)
{
    if (strlen(text) < 4 || !strchr("'\"", text[0]) || !strchr("biufSU", text[2]))
        return "it holds records, objects, dates or complex numbers; save numbers or strings, an array to a "
               "file";
    numpy->big_endian = text[1] == '>';
    numpy->kind = text[2];
    int64_t size = min64(strtoll(text + 3, NULL, 10), MAX_CELL_BYTES);
    numpy->value_bytes = numpy->kind == 'U' ? 4 * max64(size, 0) : size;
    if (strchr("SU", numpy->kind)) {
        source_column->has_text = source_column->looks_textual = true;
        return size > 0 && size < MAX_CELL_BYTES ? NULL
                                                 : "its strings are empty or beyond the limit of 1 MiB";
    }
    if ((size != 1 || numpy->kind == 'f') && size != 2 && size != 4 && size != 8)
        return "its numbers are of an unusual size; save them as float32 or float64";
    hid_t stored = new_stored_type(numpy);
    stored_number_describe(stored, source_column);
    H5Tclose(stored);
    return NULL;
}

static const char *parse_shape(const char *text, SourceColumn *source_column)
{
    if (*text++ != '(' || !is_digit(*text))
        return "it has no rows";
    for (int axis = 0; is_digit(*text); axis++) {
        char *end;
        int64_t size = min64(strtoll(text, &end, 10), HUGE_SIZE);
        text = end + strspn(end, "L, ");
        if (axis == MAX_RANK || (axis > 0 && (size == 0 || size > MAX_SIDE)))
            return "its shape is beyond the limits: 8 axes, and sides from 1 to 2^31 - 1";
        *(axis == 0 ? &source_column->rows : &source_column->shape.sizes[source_column->shape.rank++]) = size;
    }
    if (source_column->has_text && shape_count(source_column->shape) > 1)
        return "it holds several strings in each row";
    source_column->shape.rank = source_column->has_text ? 0 : source_column->shape.rank;
    return NULL;
}

/* Of the file's first bytes, which are followed by a NUL. Returns why the array cannot be read, or NULL. */
static const char *parse_head(Numpy *numpy, char *head, SourceColumn *source_column)
{
    int64_t width = head[6] == 1 ? 2 : 4, length = 0;
    for (int64_t i = width - 1; i >= 0; i--)
        length = length << 8 | (uint8_t)head[8 + i];
    numpy->start = 8 + width + length;
    if (numpy->start > numpy->bytes)
        return CUT_SHORT;
    char *header = head + 8 + width;
    header[min64(length, LONGEST_HEADER)] = '\0';
    numpy->fortran_order = *header_value(header, "fortran_order") == 'T';
    const char *refusal = parse_type(numpy, header_value(header, "descr"), source_column);
    if (refusal || (refusal = parse_shape(header_value(header, "shape"), source_column)))
        return refusal;
    source_column->chunk = numpy->fortran_order ? FORTRAN_ROWS : 0;
    int64_t bytes = size_product(size_product(source_column->rows, shape_count(source_column->shape)),
                                 numpy->value_bytes);
    return bytes <= numpy->bytes - numpy->start ? NULL : CUT_SHORT;
}

static bool read_head(Numpy *numpy, char *head, Error *error)
{
    numpy->bytes = numpy->stamp.bytes;
    if (!numpy->member)
        return read_bytes(numpy, head, min64(HEAD_BYTES, numpy->bytes), 0, error);
    Unzip unzip;
    Buffer bytes = {0};
    const bool read = unzip_open(&unzip, numpy->path, error) && unzip_start(&unzip, numpy->member, error) &&
                      unzip_read(&unzip, HEAD_BYTES, &bytes, error);
    if (read)
        memcpy(head, bytes.bytes, (size_t)bytes.length);
    numpy->bytes = unzip.member_bytes;
    buffer_free(&bytes);
    unzip_close(&unzip);
    return read;
}

static bool start(Numpy *numpy, const SourceContext *context, Error *error)
{
    SourceFile *source_file = &numpy->base;
    source_file->read_numbers = read_numbers;
    source_file->read_text = read_text;
    source_file->rest = rest;
    source_file->verify = verify;
    source_file->advice = "to give it another name, write the source as {NAME: FILE}";
    numpy->file = -1;
    const char *folder = path_folder(context->region, numpy->path), *stem = numpy->path + strlen(folder);
    SourceColumn source_column = {region_format(context->region, "%.*s", (int)strcspn(stem, "."), stem),
                                  source_file->name, folder, .is_read_once = numpy->member != NULL};
    char head[HEAD_BYTES + 1] = "";
    TRY(stamp_take(numpy->path, &numpy->stamp, error));
    TRY(read_head(numpy, head, error));
    const char *refusal = source_column.refusal = parse_head(numpy, head, &source_column);
    if (refusal == CUT_SHORT)
        return fail(error, STATUS_DATA, "%s is cut short", source_file->name);
    if (refusal && !numpy->member)
        return fail(error, STATUS_DATA, "%s cannot be read: %s", source_file->name, refusal);
    if (context->version >= PREPROCESSING_V2 && source_column.whole && numpy->value_bytes == sizeof(int64_t))
        source_column.has_text = true;
    source_file_add_column(source_file, context->region, source_column);
    return true;
}

static bool open_file(SourceFile *source_file, const Location *location, const SourceContext *context,
                      Error *error)
{
    Numpy *numpy = (Numpy *)source_file;
    numpy->path = location->path;
    return start(numpy, context, error);
}

SourceFile *numpy_member_new(const char *path, const char *member, const SourceContext *context, Error *error)
{
    Numpy *numpy = NEW(context->region, Numpy);
    *numpy = (Numpy){
        {region_format(context->region, "%s:%s", path, member)}, path, .member = member, context->storage};
    return start(numpy, context, error) ? &numpy->base : NULL;
}

static bool claims(const Location *location)
{
    return slice_take_prefix(&(Slice){location->head.bytes, location->head.length}, "\x93NUMPY");
}

const SourceKind numpy_source = {claims, open_file, sizeof(Numpy)};
