/* Looks at the name, at what the command reads, and at the file that has the name now. */
#include "cmd/cli/destination.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/cli/file_content.h"
#include "data/sources/source.h"
#include "engine/record/output_folder.h"

#define ONE_OF(content) (1u << CONTENT_##content)

static const struct {
    const char *flag;
    const char *ending;   /* NULL if the command looks at the name itself */
    unsigned replaceable; /* the contents that it may take the place of */
} kinds[] = {
    [DESTINATION_PREDICTIONS] = {"-o", NULL, ONE_OF(TEXT) | ONE_OF(HDF5) | ONE_OF(PARQUET)},
    [DESTINATION_ONNX] = {"-o", ".onnx", ONE_OF(TEXT) | ONE_OF(ONNX)},
    [DESTINATION_ONNX_DATA] = {"-o", NULL, ONE_OF(TEXT) | ONE_OF(ONNX) | ONE_OF(BINARY)},
    [DESTINATION_SAFETENSORS] = {"-o", ".safetensors", ONE_OF(TEXT) | ONE_OF(EXPORTED_WEIGHTS)},
    [DESTINATION_QUANTIZED] = {"-o", ".h5", ONE_OF(TEXT) | ONE_OF(QUANTIZED_MODEL)},
    [DESTINATION_IMPORTED] = {"-o", ".h5", ONE_OF(TEXT) | ONE_OF(IMPORTED_MODEL)},
    [DESTINATION_JUNIT] = {"--junit", ".xml", ONE_OF(XML)},
    [DESTINATION_PUBLISHED] = {"publishing", NULL, ~(ONE_OF(HDF5) | ONE_OF(FOREIGN_MODEL))},
};

static const char *const content_phrases[] = {
    [CONTENT_TEXT] = "a text file that is no JUnit report",
    [CONTENT_CONFIG] = "a config",
    [CONTENT_XML] = "an XML file",
    [CONTENT_ONNX] = "an ONNX model",
    [CONTENT_HDF5] = "an HDF5 file that is no model of trainer's, but perhaps data",
    [CONTENT_FOREIGN_MODEL] = "an HDF5 file that is no model of trainer's, but holds weights",
    [CONTENT_TRAINED_MODEL] = "a trained model",
    [CONTENT_QUANTIZED_MODEL] = "a quantized model",
    [CONTENT_IMPORTED_MODEL] = "an imported model",
    [CONTENT_EXPORTED_WEIGHTS] = "exported weights",
    [CONTENT_FOREIGN_WEIGHTS] = "a safetensors file that trainer did not write",
    [CONTENT_PARQUET] = "a Parquet file",
    [CONTENT_BINARY] = "another kind of file, such as an image or an archive",
    [CONTENT_UNREADABLE] = "a file that cannot be read",
};

void destination_protect(Invocation *invocation, const Tree *source, const char *role)
{
    if (source)
        APPEND(&invocation->region, invocation->protected_sources, (ProtectedSource){source, role});
}

void destination_protect_file(Invocation *invocation, const char *path)
{
    destination_protect(invocation, tree_new_text(&invocation->region, path), "a file that is being read");
}

void destination_protect_data(Invocation *invocation, const Tree *data_section)
{
    destination_protect(invocation, tree_get(data_section, "train"), "the model's training data");
    destination_protect(invocation, tree_get(data_section, "validation"), "the model's validation data");
    destination_protect(invocation, tree_get(data_section, "test"), "the model's test data");
    destination_protect(invocation, tree_get(data_section, "database"), "the model's database");
}

static bool check_name(const char *flag, const char *path, const char *ending, Error *error)
{
    static const char *const endings[] = {".h5",  ".onnx", ".keras", ".yaml", ".yml",        ".json",
                                          ".csv", ".tsv",  ".npy",   ".gz",   ".safetensors"};
    const char *dot = strrchr(path, '.');
    for (int64_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcasecmp(dot, endings[i]) == 0 && !text_equal(endings[i], ending))
            return fail(error, STATUS_USAGE, "%s %s is named like another kind of file; end the name in %s",
                        flag, path, ending);
    return true;
}

bool destination_check(Invocation *invocation, DestinationKind kind, const char *path, Error *error)
{
    const char *flag = kinds[kind].flag, *ending = kinds[kind].ending;
    if (ending && kind != DESTINATION_JUNIT && text_equal(path, "-"))
        return fail(error, STATUS_USAGE, "-o takes the name of a file here, such as model%s", ending);
    const char *advice = kind == DESTINATION_PUBLISHED ? "choose another --output" : "choose another name";
    FileContent content = file_content(path);
    if (content == CONTENT_TRAINED_MODEL && kind != DESTINATION_PUBLISHED)
        content = model_content(path);
    if (content != CONTENT_NONE) {
        for (int64_t i = 0; i < invocation->protected_sources.count; i++) {
            const ProtectedSource *input = &invocation->protected_sources.items[i];
            if (source_reads_file(input->source, path))
                return fail(error, STATUS_USAGE, "%s %s would replace %s; %s", flag, path, input->role,
                            advice);
        }
    }
    if (ending)
        TRY(check_name(flag, path, ending, error));
    return content == CONTENT_NONE || (kinds[kind].replaceable & 1u << content) ||
           fail(error, STATUS_USAGE, "%s %s would replace %s; %s, or remove it first", flag, path,
                content_phrases[content], advice);
}

bool destination_check_copies(Invocation *invocation, const char *path, TextList inputs, Error *error)
{
    if (file_content(path) == CONTENT_NONE)
        return true;
    bool suspect = false;
    for (int64_t i = 0; i < invocation->protected_sources.count; i++)
        suspect |= source_may_copy_file(invocation->protected_sources.items[i].source, path);
    if (suspect && 2 * source_count_columns(path, inputs) > inputs.count)
        return fail(
            error, STATUS_USAGE,
            "-o %s would replace a table of the model's inputs; choose another name, or remove it first",
            path);
    return true;
}

bool destination_check_stdout(Invocation *invocation, Error *error)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return true;
    for (int64_t i = 0; i < invocation->protected_sources.count; i++) {
        const ProtectedSource *input = &invocation->protected_sources.items[i];
        if (source_reads_file(input->source, "/dev/stdout"))
            return fail(error, STATUS_USAGE, "standard output is %s; redirect it to another file",
                        input->role);
    }
    return true;
}

bool destination_check_published(Invocation *invocation, const char *output, Error *error)
{
    const char *path = path_in(&invocation->region, output, PUBLISHED_FILE);
    if (path_is_link(path)) /* only the link is replaced */
        return true;
    return destination_check(invocation, DESTINATION_PUBLISHED, path, error);
}
