/* Element types and the shapes of n-dimensional arrays. */
#pragma once

#include "engine/base/text.h"

enum { MAX_RANK = 8, MAX_SIDE = INT32_MAX, MAX_STEPS = 16384 };

typedef enum { TYPE_F32, TYPE_BF16, TYPE_I32, TYPE_U8, TYPE_I8 } ElementType;

static inline int64_t element_bytes(ElementType type)
{
    return type == TYPE_F32 || type == TYPE_I32 ? 4 : type == TYPE_BF16 ? 2 : 1;
}

/* Channels last, and without the batch axis. */
typedef struct {
    int rank;
    int64_t sizes[MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){(int)COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

int64_t shape_count(Shape shape); /* capped at HUGE_SIZE */
int64_t shape_last(Shape shape);  /* 1 for rank 0 */
bool shape_equal(Shape a, Shape b);
Label format_shape(Shape shape); /* [28, 28, 1] */
