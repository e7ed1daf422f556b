/* Zip archives, which workbooks and .npz files are too, and the limit on what any compressed data may become.
 */
#pragma once

#include <zip.h>

#include "data/parse/slice.h"
#include "engine/base/options.h"

/* A zeroed one is closed. */
typedef struct {
    const char *name;
    zip_t *archive;
    int64_t archive_bytes;
    zip_file_t *member; /* the one being read */
    int64_t member_bytes, offset;
} Unzip;

bool unzip_is_head(Slice head);

/* The first takes a copy of the descriptor. Close it whatever the outcome. */
bool unzip_open_descriptor(Unzip *unzip, int file, const char *name, Error *error);
bool unzip_open(Unzip *unzip, const char *path, Error *error);
void unzip_close(Unzip *unzip);

/* Without folders, and without the hidden files that macOS adds. */
TextList unzip_members(Region *region, const Unzip *unzip);
bool unzip_has(const Unzip *unzip, const char *member);

bool unzip_start(Unzip *unzip, const char *member, Error *error);
/* Appends up to `most` bytes. It appends none at the end, which is when the checksum is verified. */
bool unzip_read(Unzip *unzip, int64_t most, Buffer *out, Error *error);

/* Whether the start of some data expands so much that the whole of it may well pass the limit. */
bool expansion_is_steep(int64_t packed, int64_t unpacked);

/* Fails if data of `packed` bytes that gives `unpacked` is past the limit. */
bool expansion_check(const char *name, int64_t packed, int64_t unpacked, Error *error);
