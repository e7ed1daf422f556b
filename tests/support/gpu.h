/* Opens the GPU for a test: the shim of tests/gpu, or with TRAINER_TEST_HARDWARE set, a real card. */
#pragma once

#include "backends/backends.h"

bool gpu_is_hardware(void);
bool gpu_has_bf16(void); /* and so tf32 too; gpu_open skips the test for bf16 on a card without it */

/* Skips the test where the shim was not built. */
Backend *gpu_try(const char *device, Precision precision, Reporter *reporter, Error *error);
Backend *gpu_open(Precision precision);

/* Makes the shim's host lack something, or nothing with "". Skips the test on hardware. */
void gpu_lacks(const char *what);
