/* Walks over a column chunk's pages. Their headers are structs in Thrift's compact protocol. */
#include "data/sources/parquet/checksums.h"

#include <unistd.h>
#include <zlib.h>

#include "data/parse/slice.h"

enum { STOP, IS_TRUE, IS_FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, STRUCT = 12 };
enum { FIELD_STORED_BYTES = 3, FIELD_CRC = 4, DEEPEST = 8, STEP_BYTES = 64 << 10 };

typedef struct {
    Slice rest;
    bool is_understood, has_crc;
    int64_t stored_bytes;
    uint32_t crc;
} Header;

static void skip(Header *header, uint64_t bytes)
{
    header->is_understood &= bytes <= (uint64_t)header->rest.length;
    header->rest = slice_from(header->rest, header->is_understood ? (int64_t)bytes : header->rest.length);
}

static unsigned take_byte(Header *header)
{
    const unsigned byte = header->rest.length > 0 ? (uint8_t)*header->rest.bytes : 0;
    skip(header, 1);
    return byte;
}

static uint64_t take_varint(Header *header)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; shift < 64 && byte & 0x80; shift += 7)
        value |= (uint64_t)((byte = take_byte(header)) & 0x7f) << shift;
    return value;
}

static int32_t take_integer(Header *header)
{
    const uint64_t zigzag = take_varint(header);
    return (int32_t)(uint32_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

static void take_struct(Header *header, int depth)
{
    int64_t field = 0;
    for (unsigned byte; (byte = take_byte(header)) != STOP;) {
        const unsigned type = byte & 0xf;
        field = byte >> 4 ? field + (byte >> 4) : take_integer(header);
        const int32_t value = type >= I16 && type <= I64 ? take_integer(header) : 0;
        if (depth == 0 && field == FIELD_STORED_BYTES)
            header->stored_bytes = value;
        if (depth == 0 && field == FIELD_CRC) {
            header->has_crc = true;
            header->crc = (uint32_t)value;
        }
        if (type == STRUCT && depth < DEEPEST)
            take_struct(header, depth + 1);
        else
            skip(header, type == BINARY   ? take_varint(header)
                         : type > BINARY  ? UINT64_MAX
                         : type == DOUBLE ? 8
                                          : type == BYTE);
    }
}

static bool page_matches(int descriptor, int64_t at, const Header *header, char *room)
{
    uLong crc = 0;
    for (int64_t left = header->stored_bytes, got; left > 0; left -= got, at += got) {
        if ((got = pread(descriptor, room, (size_t)min64(left, STEP_BYTES), at)) <= 0)
            return false;
        crc = crc32(crc, (const Bytef *)room, (uInt)got);
    }
    return crc == header->crc;
}

/* A header that is not understood is left to DuckDB, which either knows it or reports it. */
bool checksums_hold(int descriptor, ParquetExtent chunk)
{
    char *room = allocate(STEP_BYTES);
    bool holds = true;
    for (int64_t at = chunk.first; holds && at - chunk.first < chunk.bytes;) {
        const int64_t got = max64(pread(descriptor, room, STEP_BYTES, at), 0);
        Header header = {{room, got}, .is_understood = true};
        take_struct(&header, 0);
        if (!header.is_understood || !header.has_crc)
            break;
        at += got - header.rest.length;
        holds = header.stored_bytes >= 0 && page_matches(descriptor, at, &header, room);
        at += header.stored_bytes;
    }
    free(room);
    return holds;
}
