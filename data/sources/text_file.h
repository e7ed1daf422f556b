/* A text file as a stream of UTF-8, however it was compressed and encoded. */
#pragma once

#include <iconv.h>

#include "data/sources/byte_stream.h"
#include "data/sources/source.h"

enum { MAX_ROW_BYTES = 16 << 20 };

typedef struct {
    ByteStream stream;
    const char *encoding; /* NULL to detect it */
    Label code_page;      /* the one that was detected, if any */
    bool reported;

    /* One reading */
    bool started, settled, ended;
    Buffer raw;
    bool converting;
    iconv_t converter;
    int unit_bytes;
} TextFile;

bool text_file_open(TextFile *file, const char *path, const char *name, const char *encoding,
                    Storage *storage, Error *error);

/* The same for a source, which may name a file within a zip archive. */
bool text_file_open_location(TextFile *file, const Location *location, const char *name, const char *encoding,
                             Storage *storage, Error *error);

/* Appends to `out` until it holds `wanted` bytes or the file has ended. */
bool text_file_read(TextFile *file, Buffer *out, int64_t wanted, Error *error);

/* Names the code page, once, if what has been read so far needed one to be detected. */
void text_file_report(TextFile *file, Reporter *reporter);

/* Lets go of the file; the next read starts from the beginning. */
void text_file_rewind(TextFile *file);
void text_file_close(TextFile *file);

/* The first line without its end, which is LF, CRLF or CR. The text moves past both. */
Slice line_take(Slice *text);

/* The length of the whole lines that the text starts with, when more text may follow. */
int64_t lines_length(Slice text);

/* Whether most lines end in LF or CRLF, so that a CR alone is out of place. */
bool lines_end_in_lf(Slice text);
