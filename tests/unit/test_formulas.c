/* The library-free approximations against the C library, and the quality of the hashed random numbers. */
#include "engine/core/random.h"
#include "tests/support/testing.h"

TEST(approximations_match_the_c_library)
{
    for (int i = -30000; i <= 30000; i++) {
        float x = (float)i * fabsf((float)i) * 5e-8f; /* dense near zero, out to 45 */
        double exact = x;
        assert_near(exp_of(x) / exp(exact), 1, 3e-7);
        assert_near(tanh_of(x), tanh(exact), 4e-7 * fabs(tanh(exact)));
        assert_near(sigmoid_of(x) * (1 + exp(-exact)), 1, 4e-7);
        assert_near(softplus_of(x) / log1p(exp(exact)), 1, 6e-7);
        assert_near(normal_below(x), 0.5 * erfc(-exact / sqrt(2)), 4e-7);
    }
}

TEST(nan_survives_every_activation)
{
    for (int kind = ACTIVATION_LINEAR; kind < ACTIVATION_COUNT; kind++)
        assert_true(isnan(activate((Activation){kind, 0.2f}, NAN)));
}

TEST(saturating_activations_stay_finite)
{
    assert_near(tanh_of(1e30f), 1, 1e-7);
    assert_near(tanh_of(-1e30f), -1, 1e-7);
    assert_near(sigmoid_of(-1e30f), 0, 1e-30);
    assert_near(softplus_of(1e30f), 1e30f, 0);
}

TEST(dropout_keeps_its_share_independently)
{
    enum { ROWS = 400, COLUMNS = 500 };
    double kept = 0, with_left = 0, with_above = 0;
    for (int row = 0; row < ROWS; row++) {
        uint64_t key = random_row_key((StepState){0}, 1, row, 0);
        uint64_t above = random_row_key((StepState){0}, 1, row + 1, 0);
        for (uint32_t column = 0; column < COLUMNS; column++) {
            bool here = dropout_factor(key, column, 0.3f) > 0;
            kept += here;
            with_left += here && dropout_factor(key, column + 1, 0.3f) > 0;
            with_above += here && dropout_factor(above, column, 0.3f) > 0;
        }
    }
    assert_near(kept / (ROWS * COLUMNS), 0.7, 0.004);
    assert_near(with_left / (ROWS * COLUMNS), 0.49, 0.005);
    assert_near(with_above / (ROWS * COLUMNS), 0.49, 0.005);
}

TEST(quantizing_rounds_halves_to_even_and_saturates)
{
    assert_int_equal(quantized(2.5f, 1, 10), 12);
    assert_int_equal(quantized(3.5f, 1, 10), 14);
    assert_int_equal(quantized(-1e9f, 1, 10), 0);
    assert_int_equal(quantized(1e9f, 1, 10), 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(approximations_match_the_c_library),
        cmocka_unit_test(nan_survives_every_activation),
        cmocka_unit_test(saturating_activations_stay_finite),
        cmocka_unit_test(dropout_keeps_its_share_independently),
        cmocka_unit_test(quantizing_rounds_halves_to_even_and_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
