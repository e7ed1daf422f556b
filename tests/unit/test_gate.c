/* The rules of `expect`. */
#include "engine/metrics/gate.h"
#include "tests/support/testing.h"

static bool is_met(const char *rule, double value, const double *published)
{
    Region region = {0};
    Error error;
    Gates gates = {0};
    assert_ok(gates_read(&region, tree_new_text(&region, rule), &gates, &error), error);
    Scores scores = {&(Score){"a<b_loss", value}, 1},
           baseline = {&(Score){"a<b_loss", published ? *published : 0}, 1};
    assert_ok(gates_check(gates, scores, &error), error);
    bool met =
        verdicts_pass(gates_judge(&region, gates, scores, published ? &baseline : NULL, baseline), &error);
    region_free(&region);
    return met;
}

TEST(each_sign_holds_where_it_should)
{
    const struct {
        const char *rule;
        bool below, equal, above;
    } rules[] = {
        {"a<b_loss >= 2", false, true, true},     {"a<b_loss<=2.0", true, true, false},
        {" a<b_loss > 2e0 ", false, false, true}, {"a<b_loss <+2", true, false, false},
        {"a<b_loss == 2", false, true, false},
    };
    for (int64_t i = 0; i < COUNT_OF(rules); i++) {
        assert_int_equal(is_met(rules[i].rule, 1, NULL), rules[i].below);
        assert_int_equal(is_met(rules[i].rule, 2, NULL), rules[i].equal);
        assert_int_equal(is_met(rules[i].rule, 3, NULL), rules[i].above);
        assert_false(is_met(rules[i].rule, NAN, NULL));
    }
}

TEST(a_bound_may_follow_the_published_model)
{
    assert_true(is_met("a<b_loss <= published", 4, &(double){4}));
    assert_false(is_met("a<b_loss <= 1.25 * published", 5.1, &(double){4}));
    assert_true(is_met("a<b_loss <= published*1.25", 5, &(double){4}));
    assert_false(is_met("a<b_loss <= published", 4, &(double){NAN}));
    assert_true(is_met("a<b_loss <= published", 4, NULL));
    assert_false(is_met("a<b_loss <= published", NAN, NULL));
}

TEST(what_is_not_a_rule_is_refused)
{
    const char *const bad[] = {"",
                               "loss",
                               "loss <",
                               "< 1",
                               "loss = 1",
                               "loss => 1",
                               "loss != 1",
                               "loss < 1 * 2",
                               "loss < .nan",
                               "loss < 95%",
                               "loss < *",
                               "loss < publishd",
                               "loss < published * published",
                               "loss < published + 1"};
    Region region = {0};
    Error error;
    Gates gates = {0};
    for (int64_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(gates_read(&region, tree_new_text(&region, bad[i]), &gates, &error), error, STATUS_USAGE,
                     "a rule is a metric");
    assert_fails(gates_read(&region, tree_new(&region, TREE_MAP), &gates, &error), error, STATUS_USAGE,
                 "a rule is");
    region_free(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sign_holds_where_it_should),
        cmocka_unit_test(a_bound_may_follow_the_published_model),
        cmocka_unit_test(what_is_not_a_rule_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
