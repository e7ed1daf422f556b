/* Hands a fuzzer's bytes to the data pipeline as a file, and checks what comes back. */
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/config/config.h"

enum { FILE_DESCRIPTOR = 200, MEMORY_BYTES = 64 << 20, LARGEST_READ = 1 << 16 };

void harness_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

char *harness_text(Region *region, const uint8_t *bytes, size_t length)
{
    return memcpy(region_allocate(region, length + 1), bytes, length);
}

const char *harness_file(Region *region, const void *bytes, size_t length)
{
    int file = memfd_create("input", 0);
    require(write(file, bytes, length) == (ssize_t)length && dup2(file, FILE_DESCRIPTOR) >= 0);
    close(file);
    return region_format(region, "/proc/self/fd/%d", FILE_DESCRIPTOR);
}

const char *harness_table(Region *region)
{
    static const char table[] = "id,day,city,x,y,words,values,count\n"
                                "1,2024-01-13 10:00,Oslo,1.5,0,a cat,1 2 3 4,2\n"
                                "2,2024-02-14 11:15,Rome,,1,the dog sat,5 6 7 8,1\n"
                                "3,2024-03-15 12:30,Oslo,-2,1,a dog,0 0 0 0,2\n"
                                "4,2024-04-16 13:45,Rome,8,,Été,1 0 1 0,1\n"
                                "5,2024-05-17 14:00,Oslo,0,0,,2 2 2 2,2\n"
                                "6,2024-06-18 15:00,Rome,3,1,the cat,9 9 9 9,2\n";
    return harness_file(region, table, strlen(table));
}

void harness_check_refusal(const Error *error)
{
    require(error->status == STATUS_USAGE || error->status == STATUS_DATA ||
            error->status == STATUS_RESOURCE);
    require(error->message[0]);
}

static bool is_quick_to_read(const Schema *schema)
{
    bool quick = true;
    for (int64_t i = 0; i < schema->fields.count; i++)
        quick &= shape_count(schema->fields.items[i].shape) <= LARGEST_READ;
    return quick;
}

static void read_split(Dataset *dataset, Split split)
{
    Digest plain, shuffled;
    Error error;
    require(dataset_digest(dataset, (Pass){split, 3}, &plain, &error));
    require(dataset_digest(dataset, (Pass){split, 2, .shuffle = true}, &shuffled, &error));
    require(plain.count == dataset->examples[split] && shuffled.unordered == plain.unordered);
}

void harness_read(const DataRequest *request)
{
    DataRequest bounded = *request;
    bounded.memory_bytes = MEMORY_BYTES;
    Error error = {0};
    Dataset *dataset = dataset_open(&bounded, &error);
    if (!dataset) {
        harness_check_refusal(&error);
        return;
    }
    for (int split = 0; split < SPLIT_COUNT && is_quick_to_read(&dataset->schema); split++)
        if (dataset->examples[split] > 0)
            read_split(dataset, (Split)split);
    dataset->close(dataset);
}

void harness_read_yaml(Region *region, const char *yaml)
{
    const Tree *settings = config_parse_text(region, yaml, "data.yaml", &(Error){0});
    require(settings);
    harness_read(&(DataRequest){DATA_TRAIN, settings});
}
