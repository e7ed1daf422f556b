/* make_data FOLDER [WORKLOAD]: writes the synthetic data of one workload, or of all. The configs find it by
 * DATA. */
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/core/random.h"

typedef enum { NORMAL, FRACTIONS, PIXELS, DIGITS } Values;

enum { MAX_AXES = 5 };

typedef struct {
    const char *workload, *name;
    Values values;
    hsize_t shape[MAX_AXES + 1];
} Array;

typedef struct {
    const char *workload, *file;
    int lines, length, words;
} Sentences;

/* A workload's arrays go into WORKLOAD.h5, which the one named x begins. */
static const Array arrays[] = {
    {"mlp", "x", NORMAL, {204800, 48}},
    {"mlp", "y", FRACTIONS, {204800, 4}},
    {"lstm", "x", NORMAL, {10240, 32, 32}},
    {"lstm", "y", NORMAL, {10240, 1}},
    {"cnn", "x", PIXELS, {12800, 28, 28, 1}},
    {"cnn", "y", DIGITS, {12800}},
    {"alexnet", "x", PIXELS, {1280, 227, 227, 3}},
    {"alexnet", "y", NORMAL, {1280, 1}},
    {"transformer", "x", NORMAL, {1280, 128, 256}},
    {"transformer", "y", DIGITS, {1280}},
    {"sign", "x", PIXELS, {8, 300, 227, 227, 3}},
};

static const Sentences texts[] = {
    {"seq2seq", "source.txt", 3200, 16, 1228},
    {"seq2seq", "target.txt", 3200, 23, 2887},
    {"sign", "sign.txt", 8, 23, 2887},
    {"sign", "words.txt", 2887, 1, 2887},
};

static void *draw(Values values, size_t count, uint64_t seed)
{
    void *block = allocate(count * (values == PIXELS ? 1 : 4));
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = random_mix(seed, i);
        if (values == PIXELS)
            ((uint8_t *)block)[i] = (uint8_t)key;
        else if (values == DIGITS)
            ((int32_t *)block)[i] = (int32_t)(key % 10);
        else if (values == FRACTIONS)
            ((float *)block)[i] = (float)random_fraction(key);
        else /* by Box and Muller's transform */
            ((float *)block)[i] = (float)(sqrt(-2 * log(1 - random_fraction(key))) *
                                          cos(2 * M_PI * random_fraction(random_mix(key, 0))));
    }
    return block;
}

static bool write_array(const Array *array, uint64_t seed)
{
    char path[64];
    snprintf(path, sizeof path, "%s.h5", array->workload);
    int axes = 0;
    size_t count = 1;
    while (array->shape[axes])
        count *= array->shape[axes++];
    const hid_t type = array->values == PIXELS   ? H5T_NATIVE_UINT8
                       : array->values == DIGITS ? H5T_NATIVE_INT32
                                                 : H5T_NATIVE_FLOAT;
    const hid_t file = strcmp(array->name, "x") == 0
                           ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)
                           : H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(axes, array->shape, NULL);
    const hid_t dataset = H5Dcreate2(file, array->name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    void *values = draw(array->values, count, seed);
    const bool written = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    free(values);
    H5Sclose(space);
    return written && H5Dclose(dataset) >= 0 && H5Fclose(file) >= 0;
}

/* Every word comes once before any is drawn at random, so that the vocabulary has its full size. */
static bool write_sentences(const Sentences *text, uint64_t seed)
{
    FILE *file = fopen(text->file, "w");
    if (!file)
        return false;
    for (int i = 0; i < text->lines * text->length; i++) {
        const int word = i < text->words ? i : (int)(random_mix(seed, (uint64_t)i) % (uint64_t)text->words);
        fprintf(file, "w%d%c", word, (i + 1) % text->length ? ' ' : '\n');
    }
    return fclose(file) == 0;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: make_data FOLDER [WORKLOAD]\n", stderr);
        return 2;
    }
    const char *folder = argv[1], *workload = argv[2];
    mkdir(folder, 0777);
    bool ok = chdir(folder) == 0;
    for (int i = 0; ok && i < COUNT_OF(arrays); i++)
        if (!workload || strcmp(workload, arrays[i].workload) == 0)
            ok = write_array(&arrays[i], random_mix(0, (uint64_t)i));
    for (int i = 0; ok && i < COUNT_OF(texts); i++)
        if (!workload || strcmp(workload, texts[i].workload) == 0)
            ok = write_sentences(&texts[i], random_mix(1, (uint64_t)i));
    if (!ok)
        perror(folder);
    return !ok;
}
