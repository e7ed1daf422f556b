/* Eight bytes of text in one integer. Looking at them together saves the branches that a loop mispredicts. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum { WORD_BYTES = 8 };

#define EVERY_BYTE UINT64_C(0x0101010101010101)
#define HIGH_BITS (0x80 * EVERY_BYTE)

/* From 1 to 8 bytes, the last of them highest, over zeros. Nothing beyond them is read. */
static inline uint64_t word_load(const char *text, int64_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    int64_t below = 8 * (WORD_BYTES - length);
    if (length < 4)
        return (uint64_t)(bytes[0] | bytes[length / 2] << 8 * (length / 2)) << below |
               (uint64_t)bytes[length - 1] << 56;
    uint32_t first, last;
    memcpy(&first, bytes, sizeof first);
    memcpy(&last, bytes + length - 4, sizeof last);
    return (uint64_t)le32toh(first) << below | (uint64_t)le32toh(last) << 32;
}

/* Undoes word_load, and fills the rest of WORD_BYTES with zeros. */
static inline void word_store(char *out, uint64_t word, int64_t length)
{
    word = htole64(word >> 8 * (WORD_BYTES - length));
    memcpy(out, &word, sizeof word);
}

/* What word_load gives for `length` copies of a byte. */
static inline uint64_t word_filled(uint8_t byte, int64_t length)
{
    return byte * EVERY_BYTE << 8 * (WORD_BYTES - length);
}

/* The place of the lowest byte that equals `byte`, or WORD_BYTES. */
static inline int word_find(uint64_t word, uint8_t byte)
{
    word ^= byte * EVERY_BYTE;
    uint64_t zeros = (word - EVERY_BYTE) & ~word & HIGH_BITS;
    return zeros ? __builtin_ctzll(zeros) / 8 : WORD_BYTES;
}

/* The bytes' highest bits side by side. */
static inline uint64_t word_high_bits(uint64_t word)
{
    return (word & HIGH_BITS) * UINT64_C(0x0002040810204081) >> 56;
}
