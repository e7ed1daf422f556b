/* The checksum in TensorFlow's files: TensorBoard's records and a SavedModel's variables. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* CRC-32C, rotated and offset so that data which holds its own checksum does not defeat it. */
uint32_t masked_crc32c(const void *bytes, size_t count);
