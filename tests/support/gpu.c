/* Points the module loader at the shim, which the build leaves in ../gpu from the unit tests. */
#include "tests/support/gpu.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/testing.h"

bool gpu_is_hardware(void)
{
    return getenv("TRAINER_TEST_HARDWARE");
}

static void use_shim(void)
{
    char program[PATH_MAX], module[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", program));
    snprintf(module, sizeof module, "%s/../gpu/trainer-cuda.so", dirname(program));
    if (access(module, F_OK) != 0)
        skip();
    setenv("TRAINER_MODULES", dirname(module), true);
}

Backend *gpu_try(const char *device, Precision precision, Reporter *reporter, Error *error)
{
    if (!gpu_is_hardware())
        use_shim();
    return backend_open(&(BackendRequest){device, precision, .threads = 1, .reporter = reporter}, error);
}

bool gpu_has_bf16(void)
{
    if (!gpu_is_hardware())
        use_shim();
    int count;
    Card card = {0};
    Error error;
    const CudaModule *cuda = cuda_find(&count, &error);
    assert_ok(cuda && cuda->describe_card(0, &card, &error), error);
    return card_capability(&card) >= CAPABILITY_AMPERE;
}

Backend *gpu_open(Precision precision)
{
    Error error;
    if (precision == PRECISION_BF16 && !gpu_has_bf16())
        skip();
    Backend *backend = gpu_try("cuda", precision, NULL, &error);
    assert_ok(backend, error);
    return backend;
}

void gpu_lacks(const char *what)
{
    if (gpu_is_hardware() && *what)
        skip();
    setenv("SHIM_LACKS", what, true);
}
