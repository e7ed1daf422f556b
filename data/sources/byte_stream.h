/* The bytes of a file or a pipe, unpacked if they are compressed, as often as they are wanted. */
#pragma once

#include <zlib.h>

#include "data/parse/buffer.h"
#include "data/sources/files.h"
#include "data/sources/unzip.h"
#include "data/table/cells.h"

typedef struct Unpacker Unpacker;

typedef struct {
    const char *path, *name;
    Stamp stamp; /* only the bytes that it had when first opened are read */
    int file;
    bool is_copy;       /* of a pipe, made because a file may be read twice */
    const char *member; /* of a zip archive; NULL for its only one */
    bool is_measured;   /* against the limit on expansion, ahead of its reader */

    /* One reading */
    int64_t offset; /* in the file as it is stored */
    int64_t unpacked;
    bool ended;
    bool gzipped, in_member;
    z_stream inflater;
    Buffer packed;
    Unzip unzip;
    Unpacker *unpacker; /* for the other kinds of compression */
} ByteStream;

bool byte_stream_open(ByteStream *stream, const char *path, const char *name, Storage *storage, Error *error);

/* Appends some bytes, perhaps none. */
bool byte_stream_read(ByteStream *stream, Buffer *out, Error *error);

/* Fails if the file has changed since it was opened. */
bool byte_stream_verify(const ByteStream *stream, Error *error);

/* Lets go of the file; the next read starts from the beginning. */
void byte_stream_rewind(ByteStream *stream);
void byte_stream_close(ByteStream *stream);
