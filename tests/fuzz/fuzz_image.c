/* Any bytes as an image: our handling of the decoders' errors, colour conversion and resizing. */
#include <stdlib.h>

#include "data/images/image.h"
#include "data/images/mask_pixels.h"
#include "tests/fuzz/harness.h"

enum { MOST_PIXELS = 1 << 18 }; /* larger ones are only slower */

static void read_as_mask(const char *path, int64_t threshold)
{
    const ImageRequest request = {
        {5, 9, 3}, .memory_bytes = 64 * MIB, .is_mask = true, .threshold = threshold};
    const int64_t pixels = request.size.height * request.size.width;
    MaskPixels *mask = allocate(sizeof *mask + (size_t)pixels);
    Error error = {0};
    const bool read = image_read(path, &request, mask, &(ImageFacts){0}, &error);
    if (!read && error.status != STATUS_RESOURCE)
        harness_check_refusal(&error);
    for (int64_t at = 0; read && !mask->overflowed && at < pixels; at++)
        if (mask->pixels[at] >= mask->count)
            abort();
    free(mask);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const int64_t channels[] = {1, 3, 4};
    Region region = {0};
    ImageRequest request = {.high = UINT16_MAX, .memory_bytes = 64 * MIB};
    ImageFacts facts;
    Error error = {0};
    const char *path = harness_file(&region, bytes, length);
    bool quick =
        image_read(path, &request, NULL, &facts, &error) && facts.height * facts.width <= MOST_PIXELS;
    for (int64_t i = 0; quick && i < 2 * COUNT_OF(channels); i++) {
        request.size = (ImageSize){i == 1 ? facts.height : 2 + i, i == 1 ? facts.width : 11 - 2 * i,
                                   channels[i % COUNT_OF(channels)]};
        request.floats = i % 2 == 0;
        request.as_stored = i == 3;
        void *out = allocate((size_t)image_values(request.size) * (request.floats ? sizeof(float) : 1));
        if (!image_read(path, &request, out, &facts, &error) && error.status != STATUS_RESOURCE)
            harness_check_refusal(&error);
        free(out);
    }
    if (quick)
        read_as_mask(path, length % 2 ? 128 : 0);
    region_free(&region);
    return 0;
}
