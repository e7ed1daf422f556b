/* The families of cases, and the layouts that each is tried in. */
#include "tests/reference/trial.h"

static const struct {
    const char *name;
    void (*cases)(Trial *trial);
} families[FAMILY_COUNT] = {
    [FAMILY_ELEMENTWISE] = {"elementwise", elementwise_cases},
    [FAMILY_PIECEWISE] = {"piecewise", piecewise_cases},
    [FAMILY_ACTIVATIONS] = {"activations", activation_cases},
    [FAMILY_RANDOM] = {"random", random_cases},
    [FAMILY_PRODUCTS] = {"products", product_cases},
    [FAMILY_CONVOLUTIONS] = {"convolutions", convolution_cases},
    [FAMILY_POOLS] = {"pools", pool_cases},
    [FAMILY_NORMS] = {"norms", norm_cases},
    [FAMILY_CELLS] = {"cells", cell_cases},
    [FAMILY_ATTENTION] = {"attention", attention_cases},
    [FAMILY_HEADS] = {"heads", head_cases},
    [FAMILY_TRAINING] = {"training", training_cases},
    [FAMILY_CTC] = {"ctc", ctc_cases},
    [FAMILY_RESAMPLING] = {"resampling", resample_cases},
};

const char *family_name(Family family)
{
    return families[family].name;
}

void op_table_run(Family family, const Subject *subjects, int subject_count, Tally *tally)
{
    /* A CPU in bf16 is held to the tolerance of fp32, against a reference that rounds as it does. */
    const Backend *backend = subjects[0].backend;
    const bool rounds_factors = !backend->remote && backend->precision == PRECISION_BF16;
    for (int awkward = 0; awkward < 2; awkward++) {
        Trial trial = {
            .subjects = subjects,
            .subject_count = subject_count,
            .tally = tally,
            .precision = rounds_factors ? PRECISION_FP32 : backend->precision,
            .rounds_factors = rounds_factors,
            .awkward = awkward,
            .random = (uint64_t)family * 2 + (uint64_t)awkward,
        };
        families[family].cases(&trial);
    }
}
