/* Writes predicted masks into a folder, each named after its image, beside a table of them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/predict/file_outlet.h"
#include "engine/predict/mask_answers.h"
#include "engine/store/files.h"

/* Masks have their images' names, as the user's true ones do, so only a folder with this file is written
 * over. */
#define MARKER_FILE ".trainer-masks"
#define TABLE_FILE "predictions.csv"

enum { LONGEST_STEM = 200 };

typedef struct {
    AnswerWriter writer;
    Answers *answers;
    const char *folder;
    AtomicFile file;
    AnswerWriter *table;
    int64_t example;
    int masks;   /* of each example */
    void *stems; /* a search tree of those that are taken */
    Text png;
} Writer;

bool schema_has_mask(const Schema *schema)
{
    bool any = false;
    for (int64_t i = schema->input_count; i < schema->fields.count; i++)
        any |= field_is_mask(&schema->fields.items[i]);
    return any;
}

bool mask_folder_is_meant(const Schema *schema, const char *path)
{
    struct stat status;
    if (!path || !schema_has_mask(schema))
        return false;
    return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) : !strchr(basename(path), '.');
}

static bool holds_files(const char *folder)
{
    DIR *listing = opendir(folder);
    bool any = false;
    for (const struct dirent *entry; listing && !any && (entry = readdir(listing));)
        any = entry->d_name[0] != '.';
    if (listing)
        closedir(listing);
    return any;
}

bool mask_folder_check(const char *folder, Error *error)
{
    Region scratch = {0};
    const bool is_ours = path_exists(path_in(&scratch, folder, MARKER_FILE));
    region_free(&scratch);
    return is_ours || !holds_files(folder) ||
           fail(error, STATUS_USAGE,
                "-o %s holds other files, which masks of the same names would replace; name a new or empty "
                "folder",
                folder);
}

static int compare_stems(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The image's name without its ending, or else the row's number. One that is taken gets that number added. */
static const char *choose_stem(Writer *writer, const char *image)
{
    Region *region = writer->answers->region;
    const char *name = image ? basename(image) : "", *dot = strrchr(name, '.');
    const int length = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    if (!image)
        return region_format(region, "%" PRId64, writer->example + 1);
    const char *stem = region_format(region, "%.*s", length <= LONGEST_STEM ? length : 0, name);
    while (!*stem || tfind(stem, &writer->stems, compare_stems))
        stem = region_format(region, "%s%s%" PRId64, stem, *stem ? "-" : "", writer->example + 1);
    return tsearch(stem, &writer->stems, compare_stems) ? stem : NULL;
}

/* Each file appears whole. They are synced together at the end, as syncing each would take most of the time.
 */
static bool save_png(const Writer *writer, const char *name, const char *image, Error *error)
{
    Region scratch = {0};
    const char *path = path_in(&scratch, writer->folder, name);
    const char *partial = region_format(&scratch, "%s/.partial-%d", writer->folder, (int)getpid());
    bool saved =
        !path_same_file(path, image) ||
        fail(error, STATUS_USAGE, "the mask %s would replace its image; choose another folder", path);
    if (saved) {
        const int file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
        saved = file >= 0 && file_write_fully(file, writer->png.bytes, writer->png.length);
        const int reason = errno;
        if ((file >= 0 && close(file) != 0) || !saved || rename(partial, path) != 0) {
            saved = file_fail_to_write(error, path, saved ? errno : reason);
            unlink(partial);
        }
    }
    region_free(&scratch);
    return saved;
}

static bool write_mask(Writer *writer, Answer *answer, const char *stem, ImageOrigin origin, Error *error)
{
    const int64_t *size = answer->objective->target->shape.sizes;
    text_clear(&writer->png);
    TRY(mask_answer_append_png(answer, origin.path ? origin.height : size[0],
                               origin.path ? origin.width : size[1], &writer->png, error));
    text_clear(&answer->sentence);
    text_append(&answer->sentence, stem);
    if (writer->masks > 1)
        text_format(&answer->sentence, ".%" PRId64, answer->index + 1);
    text_append(&answer->sentence, ".png");
    answer->text = text_string(&answer->sentence);
    return save_png(writer, answer->text, origin.path, error);
}

static bool write_example(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    const Answers *answers = writer->answers;
    if (answers->annotation.usable) {
        ImageOrigin origin;
        TRY(answers->dataset->image_origin(answers->dataset, SPLIT_TEST, writer->example, &origin, error));
        const char *stem = choose_stem(writer, origin.path);
        if (!stem)
            return fail(error, STATUS_RESOURCE, "not enough memory for the names of the masks");
        for (int64_t i = 0; i < answers->targets.count; i++)
            if (answers->targets.items[i].is_filed)
                TRY(write_mask(writer, &answers->targets.items[i], stem, origin, error));
    }
    writer->example++;
    return writer->table->write(writer->table, error);
}

static bool finish(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    TRY(writer->table->finish(writer->table, error));
    if (syncfs(writer->file.descriptor) != 0)
        return file_fail_to_write(error, writer->folder, errno);
    return atomic_file_commit(&writer->file, error);
}

static void keep_stem(void *stem __attribute__((unused)))
{
}

static void close_writer(AnswerWriter *self)
{
    Writer *writer = (Writer *)self;
    if (writer->table)
        writer->table->close(writer->table);
    atomic_file_abandon(&writer->file);
    tdestroy(writer->stems, keep_stem);
    text_free(&writer->png);
}

static bool open_folder(Writer *writer, bool verbatim, Reporter *reporter, Error *error)
{
    Answers *answers = writer->answers;
    for (Answer *answer = answers->targets.items; answer < answers->targets.items + answers->targets.count;
         answer++) {
        const MaskMoves *moves = &answer->objective->moves;
        answer->is_filed = field_is_mask(answer->objective->target);
        writer->masks += answer->is_filed;
        if (answer->is_filed && moves->down.length * moves->across.length < 1 - 1e-9)
            report_warning(reporter,
                           "the model crops its images, so each mask of '%s' covers only the middle of one",
                           answer->name);
    }
    TRY(folders_make(answers->region, writer->folder, &(TextList){0}, error));
    TRY(atomic_file_save(path_in(answers->region, writer->folder, MARKER_FILE), "", 0, error));
    TRY(atomic_file_begin(&writer->file, path_in(answers->region, writer->folder, TABLE_FILE), error));
    const CsvWriter csv = {file_outlet(&writer->file), ',', verbatim};
    return (writer->table = answers_to_csv(answers, csv, reporter, error)) != NULL;
}

AnswerWriter *answers_to_mask_folder(Answers *answers, const char *folder, bool verbatim, Reporter *reporter,
                                     Error *error)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_example, finish, close_writer}, answers, folder};
    if (open_folder(writer, verbatim, reporter, error))
        return &writer->writer;
    close_writer(&writer->writer);
    return NULL;
}
