/* CRC-32C, which none of the libraries that we link has. */
#include "engine/store/checksum.h"

enum { BYTE_VALUES = 256, STRIDE = 8, WORTH_TABLES = 1024 };

static uint32_t past_a_byte(uint32_t crc)
{
    for (int bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
    return crc;
}

/* Eight bytes at a time, of which `count` is a multiple. tables[n] takes a byte past n further ones. */
static uint32_t past_strides(uint32_t crc, const uint8_t *bytes, size_t count)
{
    uint32_t tables[STRIDE][BYTE_VALUES];
    for (uint32_t value = 0; value < BYTE_VALUES; value++)
        tables[0][value] = past_a_byte(value);
    for (int n = 1; n < STRIDE; n++)
        for (int value = 0; value < BYTE_VALUES; value++)
            tables[n][value] = tables[n - 1][value] >> 8 ^ tables[0][(uint8_t)tables[n - 1][value]];
    for (const uint8_t *at = bytes; at < bytes + count; at += STRIDE)
        crc = tables[7][(uint8_t)crc ^ at[0]] ^ tables[6][(uint8_t)(crc >> 8) ^ at[1]] ^
              tables[5][(uint8_t)(crc >> 16) ^ at[2]] ^ tables[4][crc >> 24 ^ at[3]] ^ tables[3][at[4]] ^
              tables[2][at[5]] ^ tables[1][at[6]] ^ tables[0][at[7]];
    return crc;
}

uint32_t masked_crc32c(const void *bytes, size_t count)
{
    const size_t bulk = count < WORTH_TABLES ? 0 : count - count % STRIDE;
    uint32_t crc = bulk ? past_strides(UINT32_MAX, bytes, bulk) : UINT32_MAX;
    for (size_t i = bulk; i < count; i++)
        crc = past_a_byte(crc ^ ((const uint8_t *)bytes)[i]);
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8U;
}
