/* A mask file as it is decoded: its distinct values exactly as stored, and which of them each pixel has. */
#pragma once

#include "engine/base/base.h"

enum { MOST_SHADES = 256, NO_NUMBER = -1 };

/* What a pixel holds. It has no padding, so its bytes can be compared. */
typedef struct {
    uint32_t colour; /* 0xRRGGBBAA; 0 for every pixel that is fully transparent */
    int32_t number;  /* its grey value, of up to 16 bits, or its place in a palette; or NO_NUMBER */
    int32_t indexed; /* 1 if the number is a place in a palette */
} Shade;

static inline uint32_t grey_colour(int64_t number)
{
    return (uint32_t)(number > UINT8_MAX ? number >> 8 : number) * 0x01010100u | UINT8_MAX;
}

/* At the file's own size. */
typedef struct {
    Shade shade;
    int64_t pixels;
    int64_t solid; /* those that end a square of four alike, as blended edges seldom do */
} ShadeCount;

/* The `out` of an ImageRequest for a mask. */
typedef struct {
    int count;
    bool overflowed; /* the file has more than MOST_SHADES, and the rest of this is void */
    ShadeCount shades[MOST_SHADES];
    uint8_t pixels[]; /* of the wanted size, each from the nearest of the file: indices into `shades` */
} MaskPixels;
