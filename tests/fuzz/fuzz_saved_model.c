/* Any three files, with a line of dashes between them, as a SavedModel: it is refused, or can be read. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/convert/keras/saved_model.h"
#include "engine/store/checksum.h"
#include "tests/fuzz/harness.h"

static const char SEPARATOR[] = "\n----\n";
static const char *const files[] = {"keras_metadata.pb", "variables/variables.index",
                                    "variables/variables.data-00000-of-00001"};

/* With the real one, hardly a mutation would reach the parsers. The seeds' checksums are 0. */
uint32_t masked_crc32c(const void *bytes __attribute__((unused)), size_t count __attribute__((unused)))
{
    return 0;
}

static void write_folder(Region *region, const char *folder, const uint8_t *bytes, const uint8_t *end)
{
    require(mkdir(region_format(region, "%s/variables", folder), S_IRWXU) == 0);
    for (int i = 0; i < COUNT_OF(files); i++) {
        const uint8_t *separator = memmem(bytes, (size_t)(end - bytes), SEPARATOR, strlen(SEPARATOR));
        const size_t count = (size_t)((separator ? separator : end) - bytes);
        FILE *file = fopen(region_format(region, "%s/%s", folder, files[i]), "wb");
        require(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
        bytes = separator ? separator + strlen(SEPARATOR) : end;
    }
}

static void remove_folder(Region *region, const char *folder)
{
    for (int i = 0; i < COUNT_OF(files); i++)
        require(remove(region_format(region, "%s/%s", folder, files[i])) == 0);
    require(remove(region_format(region, "%s/variables", folder)) == 0 && remove(folder) == 0);
}

static bool read_kernel(Region *region, const char *folder, Error *error)
{
    SavedModel saved;
    TRY(saved_model_open(&saved, region, folder, error));
    require(saved.description);
    const char *layer = saved_model_find_layer(&saved, "", "dense");
    float kernel[2][3];
    return saved_model_read(&saved, region_format(region, "%s/kernel", layer ? layer : ""), SHAPE(2, 3),
                            kernel, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    Error error = {0};
    char folder[] = "/dev/shm/fuzz_saved_model.XXXXXX"; /* a disk would set the pace */
    require(mkdtemp(folder));
    write_folder(&region, folder, bytes, bytes + length);
    if (!read_kernel(&region, folder, &error))
        harness_check_refusal(&error);
    remove_folder(&region, folder);
    region_free(&region);
    return 0;
}
