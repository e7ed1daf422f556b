/*
 * Writes answers as HDF5, with an example to each index of the first axis: a dataset a label and a target,
 * and for a class also TARGET.probabilities and TARGET.classes. What is missing is NaN or empty text.
 */
#include <errno.h>
#include <hdf5.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/predict/answers.h"
#include "engine/store/archive.h"

enum { BLOCK_BYTES = 1 << 20, MOST_BLOCK_ROWS = 4096 };

/* One dataset, with the rows that wait to be written to it. */
typedef struct {
    hid_t dataset;
    Shape shape;          /* of a row; rank 0 for a lone text or number */
    const Answer *answer; /* NULL for a label */
    int64_t label;
    bool is_text;
    void *block; /* pointers to text, or doubles */
} Column;

typedef struct {
    AnswerWriter writer;
    const Answers *answers;
    const char *path;
    hid_t file, text_type;
    LIST(Column) columns;
    int64_t block_rows, written, waiting;
    Region texts; /* of the waiting rows */
} Writer;

static bool fail_writing(const Writer *writer, Error *error)
{
    return file_fail_to_write(error, writer->path, errno ? errno : EIO);
}

static hid_t create_space(int64_t rows, Shape shape, hsize_t sizes[MAX_RANK + 1])
{
    sizes[0] = (hsize_t)rows;
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis + 1] = (hsize_t)shape.sizes[axis];
    return H5Screate_simple(shape.rank + 1, sizes, NULL);
}

/* A slash would make a group, so it becomes an underscore; more are added until the name is unused. */
static const char *free_name(const Writer *writer, const char *wanted)
{
    Region *region = writer->answers->region;
    char *name = region_text(region, *wanted && !text_equal(wanted, ".") ? wanted : "_");
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    while (H5Lexists(writer->file, name, H5P_DEFAULT) > 0)
        name = region_format(region, "%s_", name);
    return name;
}

static hid_t create_dataset(const Writer *writer, const char *name, hid_t type, int64_t rows, Shape shape)
{
    hsize_t sizes[MAX_RANK + 1];
    hid_t space = create_space(rows, shape, sizes);
    hid_t dataset =
        H5Dcreate2(writer->file, free_name(writer, name), type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sclose(space);
    return dataset;
}

static bool add_column(Writer *writer, const char *name, hid_t type, Column column)
{
    const Answers *answers = writer->answers;
    column.is_text = type == writer->text_type;
    column.dataset = create_dataset(writer, name, type, answers->dataset->examples[SPLIT_TEST], column.shape);
    if (column.dataset >= 0)
        APPEND(answers->region, writer->columns, column);
    return column.dataset >= 0;
}

static bool write_names(const Writer *writer, const char *name, TextList names)
{
    hid_t dataset = create_dataset(writer, name, writer->text_type, names.count, (Shape){0});
    bool written = H5Dwrite(dataset, writer->text_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, names.items) >= 0;
    return H5Dclose(dataset) >= 0 && written;
}

static bool add_answer(Writer *writer, const Answer *answer)
{
    Region *region = writer->answers->region;
    if (answer->has_text)
        TRY(add_column(writer, answer->name, writer->text_type, (Column){.answer = answer}));
    if (answer->shape.rank == 0)
        return true;
    Column column = {.shape = answer->shape, .answer = answer};
    if (answer->names.count == 1 || shape_equal(column.shape, SHAPE(1)))
        column.shape.rank--;
    const char *name =
        answer->has_text ? region_format(region, "%s.probabilities", answer->name) : answer->name;
    const char *names =
        region_format(region, "%s.%s", answer->name, answer->has_text ? "classes" : "columns");
    bool scaled = answer->objective->target->scale.count > 0;
    TRY(add_column(writer, name, scaled ? H5T_IEEE_F64LE : H5T_IEEE_F32LE, column));
    return answer->names.count < 2 || write_names(writer, names, answer->names);
}

static bool create_file(Writer *writer, const char *file)
{
    const Answers *answers = writer->answers;
    writer->text_type = H5Tcopy(H5T_C_S1);
    H5Tset_size(writer->text_type, H5T_VARIABLE);
    H5Tset_cset(writer->text_type, H5T_CSET_UTF8);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true); /* nobody else knows of the file yet, and NFS may refuse */
    writer->file = H5Fcreate(file, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    H5Pclose(access);
    bool created = writer->file >= 0;
    for (int64_t i = 0; created && i < answers->targets.count; i++)
        created = add_answer(writer, &answers->targets.items[i]);
    for (int64_t i = 0; created && i < answers->label_names.count; i++) {
        const int64_t steps = answers->label_steps.items[i];
        Column column = {.shape = steps ? SHAPE(steps) : (Shape){0}, .label = i};
        created = add_column(writer, answers->label_names.items[i], writer->text_type, column);
    }
    return created;
}

static bool allocate_blocks(Writer *writer, Error *error)
{
    int64_t row_bytes = 1;
    for (int64_t i = 0; i < writer->columns.count; i++)
        row_bytes += size_product(shape_count(writer->columns.items[i].shape), sizeof(double));
    writer->block_rows = min64(MOST_BLOCK_ROWS, divide_up(BLOCK_BYTES, row_bytes));
    for (int64_t i = 0; i < writer->columns.count; i++) {
        Column *column = &writer->columns.items[i];
        int64_t count = size_product(writer->block_rows, shape_count(column->shape));
        column->block = allocate_large(size_product(count, sizeof(double)), "predictions", error);
        TRY(column->block);
    }
    return true;
}

static bool write_block(const Writer *writer, const Column *column)
{
    hsize_t sizes[MAX_RANK + 1], start[MAX_RANK + 1] = {(hsize_t)writer->written};
    hid_t block = create_space(writer->waiting, column->shape, sizes), place = H5Dget_space(column->dataset);
    bool written = H5Sselect_hyperslab(place, H5S_SELECT_SET, start, NULL, sizes, NULL) >= 0 &&
                   H5Dwrite(column->dataset, column->is_text ? writer->text_type : H5T_NATIVE_DOUBLE, block,
                            place, H5P_DEFAULT, column->block) >= 0;
    H5Sclose(block);
    H5Sclose(place);
    return written;
}

static bool flush(Writer *writer, Error *error)
{
    errno = 0;
    for (int64_t i = 0; writer->waiting > 0 && i < writer->columns.count; i++)
        if (!write_block(writer, &writer->columns.items[i]))
            return fail_writing(writer, error);
    writer->written += writer->waiting;
    writer->waiting = 0;
    region_free(&writer->texts);
    return true;
}

static bool write_row(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    for (int64_t i = 0; i < writer->columns.count; i++) {
        const Column *column = &writer->columns.items[i];
        const Answer *answer = column->answer;
        const int64_t count = shape_count(column->shape);
        if (!answer || column->is_text) {
            char **texts = (char **)column->block + writer->waiting * count;
            for (int64_t step = 0; step < count; step++)
                texts[step] =
                    region_text(&writer->texts,
                                answer ? answer->text : answers_label(writer->answers, column->label, step));
            continue;
        }
        double *row = (double *)column->block + writer->waiting * count;
        for (int64_t element = 0; element < count; element++)
            row[element] = element < answer->number_count ? answer->numbers[element] : NAN;
    }
    return ++writer->waiting < writer->block_rows || flush(writer, error);
}

/* A full disk may show only here. */
static bool close_file(Writer *writer)
{
    bool closed = true;
    for (int64_t i = 0; i < writer->columns.count; i++) {
        closed = H5Dclose(writer->columns.items[i].dataset) >= 0 && closed;
        free(writer->columns.items[i].block);
    }
    writer->columns.count = 0;
    closed = (writer->file < 0 || H5Fclose(writer->file) >= 0) && closed;
    writer->file = H5I_INVALID_HID;
    return closed;
}

static bool finish(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    TRY(flush(writer, error));
    return close_file(writer) || fail_writing(writer, error);
}

static void close_writer(AnswerWriter *self)
{
    Writer *writer = (Writer *)self;
    close_file(writer);
    H5Tclose(writer->text_type);
    region_free(&writer->texts);
}

AnswerWriter *answers_to_hdf5(const Answers *answers, const char *file, const char *path, Error *error)
{
    archive_prepare_library();
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_row, finish, close_writer}, answers, path};
    errno = 0;
    if ((create_file(writer, file) || fail_writing(writer, error)) && allocate_blocks(writer, error))
        return &writer->writer;
    close_writer(&writer->writer);
    return NULL;
}
