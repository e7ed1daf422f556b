/* Reading, merging, overriding and writing configs. */
#include <stdlib.h>

#include "engine/config/config.h"
#include "engine/config/json.h"
#include "tests/support/testing.h"

static Region region;
static Error error;

/* A small stand-in for the real tables: only names, kinds and nesting matter to edits. */
static const Option rate_options[] = {{.name = "learning_rate"}, {.name = "momentum"}, {0}};
static const Kind adam = {"adam", "", rate_options}, sgd = {"sgd", "", rate_options};
static const Kind *const optimizers[] = {&adam, &sgd, NULL};
static const Kind mse = {"mse"}, huber = {"huber", "", (const Option[]){{.name = "delta"}, {0}}};
static const Kind *const losses[] = {&mse, &huber, NULL};
static const Kind text = {"text", "", (const Option[]){{.name = "tokenize"}, {0}}}, image = {"image"};
static const Kind *const encoders[] = {&text, &image, NULL};
static const Kind *const layers[];
static const Kind dense = {"dense", "", (const Option[]){{.name = "units"}, {.name = "activation"}, {0}}};
static const Kind activation = {"activation", "", (const Option[]){{.name = "activation"}, {0}}};
static const Kind dropout = {"dropout", "", (const Option[]){{.name = "rate"}, {0}}};
static const Kind each = {"time_distributed", "", (const Option[]){{.name = "layers", .kinds = layers}, {0}}};
static const Kind *const layers[] = {&dense, &activation, &dropout, &each, NULL};
static const Option options[] = {
    {.name = "model", .kinds = layers},
    {.name = "optimizer", .kinds = optimizers, .fallback = "adam"},
    {.name = "loss", .kinds = losses},
    {.name = "columns", .kinds = encoders},
    {0},
};

static Tree *parsed(const char *yaml)
{
    Tree *tree = config_parse_text(&region, yaml, "c.yaml", &error);
    assert_ok(tree, error);
    return tree;
}

static const char *as_json(const Tree *tree)
{
    Text out = {0};
    json_write(tree, JSON_ONE_LINE, &out);
    const char *json = region_text(&region, out.bytes);
    text_free(&out);
    return json;
}

static void assert_same(const Tree *tree, const char *yaml)
{
    if (!tree_equal(tree, parsed(yaml)))
        fail_msg("%s is not %s", as_json(tree), yaml);
}

static void assert_refused(const char *yaml, const char *part)
{
    assert_fails(config_parse_text(&region, yaml, "c.yaml", &error), error, STATUS_USAGE, part);
}

static const char *repeated(const char *part, int count)
{
    size_t length = strlen(part);
    char *all = region_allocate(&region, length * (size_t)count + 1);
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(all + i * length, part, length + 1);
    return all;
}

TEST(scalars_follow_yaml_1_2)
{
    assert_string_equal(
        as_json(parsed("[No, on, 1e-3, 2e-5, '7', 007, 0x1F, 0o17, 1_000, TRUE, ~, !!str 5, '']")),
        "[\"No\", \"on\", 0.001, 2e-05, \"7\", 7, 31, 15, \"1_000\", true, null, \"5\", \"\"]");
    assert_true(tree_is(parsed("# nothing\n"), TREE_NULL));
    assert_same(parsed("\xEF\xBB\xBF---\r\na: 1\r\n---\r\n"), "a: 1");
}

TEST(values_and_keys_know_their_places)
{
    const Tree *value = tree_get(tree_get(parsed("a:\n  b: {c: 5}"), "a"), "b");
    assert_int_equal(value->key_place.line, 2);
    assert_int_equal(value->key_place.column, 3);
    assert_int_equal(tree_get(value, "c")->place.column, 10);
}

TEST(mistakes_are_placed_and_explained)
{
    assert_refused("a: 1\nb: 2\na: 3", "c.yaml:3:1: the key 'a' is given twice; it is also on line 1");
    assert_refused("a:\n\tb: 1",
                   "c.yaml:2:1: bad YAML: found character that cannot start any token; indent with spaces");
    assert_refused("a:\n\u00a0\u00a0b: 1", "c.yaml:2:1: this line is indented with no-break spaces");
    assert_refused("a:\n  b: 1\n  c\u00a0: 2\n \u00a0d: 3", "no-break space");
    assert_refused(
        "```yaml\na: 1\n```",
        "c.yaml:1:1: bad YAML: found character that cannot start any token; this line is Markdown");
    assert_refused("a: [1, 2\nb: 3\n", "c.yaml:1:4: ");
    assert_refused("a: 'open\nb: 3\n", "a closing quote is missing");
    assert_refused("a: {units: ${N}}", "put quotes around a ${VARIABLE}");
    assert_refused("a: 1\nb: caf\xE9 au lait", "c.yaml:2:");
    assert_refused("a: \"x\\0y\"", "NUL");
    assert_refused("[a]: 1", "a key must be text");
    assert_refused("a: !include b", "unknown tag '!include'");
    assert_refused("a: 1\n---\nb: 2", "c.yaml:2:1: a second document");
}

TEST(anchors_and_merge_keys_work)
{
    assert_same(tree_get(parsed("a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], x: 0}"), "c"),
                "{x: 0, y: 2, z: 4}");
    assert_same(parsed("[&a 1, *a, &a 2, *a]"), "[1, 1, 2, 2]");
    assert_refused("&a [*a]", "needs a finished &a");
    assert_refused("<<: 5", "'<<' takes a mapping");
}

TEST(limits_are_refused_by_name)
{
    assert_refused(repeated("[", 20000), "limit of 32 levels");
    assert_ok(config_parse_text(&region, region_format(&region, "%s%s", repeated("[", 32), repeated("]", 32)),
                                "c", &error),
              error);
    assert_refused(region_format(&region, "- &a %s%s\n- %s*a%s", repeated("[", 20), repeated("]", 20),
                                 repeated("[", 20), repeated("]", 20)),
                   "limit of 32 levels");
    assert_refused(region_format(&region, "- &a [%s]\n- &b [%s]\n- [%s]", repeated("0,", 99),
                                 repeated("*a,", 99), repeated("*b,", 99)),
                   "limit of 100,000");
    assert_refused(region_format(&region, "[&a %s, %s]", repeated("x", 500000), repeated("*a,", 99)),
                   "limit of 16.0 MiB");
    assert_refused(repeated("#", MAX_CONFIG_BYTES + 1), "limit of 1 MiB");
}

TEST(variables_expand_once_and_after_parsing)
{
    setenv("TRICKY", "a: ${OTHER} # b", 1);
    setenv("COUNT", "64", 1);
    setenv("EMPTY", "", 1);
    unsetenv("OTHER");
    assert_string_equal(as_json(parsed("- ${TRICKY}\n- ${COUNT}\n- ['${COUNT}', '${COUNT}0']\n- ${OTHER:-x "
                                       "y}\n- ${EMPTY:-1}\n- $${COUNT} $5 a$\n- ${OTHER:-}")),
                        "[\"a: ${OTHER} # b\", 64, [64, \"640\"], \"x y\", 1, \"${COUNT} $5 a$\", null]");
    assert_refused("a: ${OTHER}/x", "c.yaml:1:4: the variable OTHER is not set");
    assert_refused("a: ${OTHER", "never closed");
    assert_refused("a: ${OTHER:=1}", "cannot expand");
}

static Tree *merge(const char *base, const char *over)
{
    Tree *tree = parsed(base);
    config_merge(&region, options, tree, parsed(over), NULL);
    return tree;
}

TEST(configs_merge_by_key_but_lists_and_changed_kinds_whole)
{
    assert_same(merge("a: {b: 1, c: [1, 2]}", "a: {c: [3], d: 4}"), "a: {b: 1, c: [3], d: 4}");
    assert_same(merge("optimizer: {sgd: {momentum: 0.9}}", "optimizer: {adam: 0.1}"),
                "optimizer: {adam: 0.1}");
    assert_same(merge("optimizer: {sgd: {momentum: 0.9}}", "optimizer: {sgd: 0.1}"),
                "optimizer: {sgd: {momentum: 0.9, learning_rate: 0.1}}");
    assert_same(merge("loss: {a: {huber: 2}, b: mse}", "loss: {a: {mse: {}}}"),
                "loss: {a: {mse: {}}, b: mse}");
    assert_same(merge("columns: {text: text}", "columns: {image: image}"),
                "columns: {text: text, image: image}");
    assert_same(merge("columns: {a: {type: text, tokenize: char}}", "columns: {a: {type: image}}"),
                "columns: {a: {type: image}}");
    assert_same(merge("columns: {a: text}", "columns: {a: {tokenize: char}}"),
                "columns: {a: {type: text, tokenize: char}}");
    assert_same(merge("expect: a > 1", "expect: [b > 2]"), "expect: [a > 1, b > 2]");
}

static Tree *set(const char *base, const char *assignment)
{
    Tree *tree = parsed(base);
    return config_set(&region, options, tree, assignment, &error) ? tree : NULL;
}

TEST(set_replaces_along_a_path)
{
    assert_same(set("a: {b: 1}", "a.c.d=[1, x]"), "a: {b: 1, c: {d: [1, x]}}");
    assert_same(set("a: {b: 1}", "a={c: 2}"), "a: {c: 2}");
    assert_same(set("a: 1", "columns.\"pm2.5\".type=a=b"), "{a: 1, columns: {pm2.5: {type: a=b}}}");
    assert_same(set("a: [1, 2, 3]", "a.-1=*.csv"), "a: [1, 2, '*.csv']");
    assert_same(set("a: 1", "a=|"), "a: '|'");
    assert_same(set("a: 1", "a="), "a: null");
    assert_fails(set("a: 1", "a"), error, STATUS_USAGE, "KEY=VALUE");
    assert_fails(set("a: 1", "a.b=1"), error, STATUS_USAGE, "--set a.b: '1' has no 'b'");
    assert_fails(set("a: [1]", "a.1=1"), error, STATUS_USAGE, "no item 1 in a list of 1");
}

TEST(set_reaches_into_every_spelling_of_a_kind)
{
    assert_same(set("{}", "optimizer.learning_rate=1"), "optimizer: {adam: {learning_rate: 1}}");
    assert_same(set("optimizer: {sgd: 2}", "optimizer.sgd.momentum=1"),
                "optimizer: {sgd: {learning_rate: 2, momentum: 1}}");
    assert_same(set("optimizer: {sgd: 2}", "optimizer.adam.momentum=1"), "optimizer: {adam: {momentum: 1}}");
    assert_same(set("optimizer: sgd", "optimizer.adam=0.5"), "optimizer: {adam: 0.5}");
    assert_same(set("columns: {a: text}", "columns.a.tokenize=char"),
                "columns: {a: {type: text, tokenize: char}}");
}

TEST(set_finds_layers_by_index_and_name)
{
    const char *model = "model: [dense: 1, dense: {name: top}]";
    assert_same(set(model, "model.0.activation=relu"),
                "model: [dense: {units: 1, activation: relu}, dense: {name: top}]");
    assert_same(set(model, "model.dense_1.dense.units=5"), "model: [dense: {units: 5}, dense: {name: top}]");
    assert_same(set(model, "model.top.units=5"), "model: [dense: 1, dense: {name: top, units: 5}]");
    assert_same(set(model, "model.top.dropout=0.5"), "model: [dense: 1, dense: {name: top, dropout: 0.5}]");
    assert_same(set("model: [time_distributed: [dense: 1]]", "model.dense_1.units=2"),
                "model: [time_distributed: [dense: {units: 2}]]");
    assert_same(set("model: [dense: {name: dense_1}, dense: {name: a}, dense: 1]", "model.dense_2=dropout"),
                "model: [dense: {name: dense_1}, dense: {name: a}, dropout]");
    assert_fails(set(model, "model.tip.units=5"), error, STATUS_USAGE, "did you mean 'top'?");
}

TEST(written_yaml_reads_back_the_same)
{
    const Tree *tree =
        parsed("{a: ['1', 1, 'true', 'null', '', No, '$${X}$$', \"l\\nm\", '- x', 'a: b', ~, é], "
               "'<<': {}, '5': [[], {b: {c: [1.50]}}]}");
    Text yaml = {0};
    config_write(tree, &yaml);
    assert_string_equal(as_json(parsed(yaml.bytes)), as_json(tree));
    text_free(&yaml);
}

TEST(json_for_others_is_always_valid)
{
    Tree *list = parsed("[.nan, -.inf, 0.1, 9007199254740993, '<script>', 'a,\"b\"', \"\\e\"]");
    tree_append(&region, list, tree_new_text(&region, "caf\xE9"));
    assert_string_equal(as_json(list), "[null, null, 0.1, 9007199254740993, \"<script>\", \"a,\\\"b\\\"\", "
                                       "\"\\u001B\", \"caf\xEF\xBF\xBD\"]");
}

TEST(lossless_json_keeps_every_byte_and_spelling)
{
    Tree *list = parsed("[.nan, 007, 1.50, -0, TRUE, 1e999, 0.1, 1e+20, '5', \"\\uF700\\uF7E9\", '$${X}']");
    tree_append(&region, list, tree_new_text(&region, "caf\xE9 \xED\xA0\x80 \xC0\x80"));
    tree_append(&region, list, tree_new_number(&region, 0.1 + 0.2));
    Text json = {0};
    json_write(list, JSON_LOSSLESS, &json);
    const Tree *back = json_parse(&region, json.bytes, json.length, "notes", &error);
    assert_ok(back, error);
    for (int64_t i = 0; i < tree_count(list); i++) {
        assert_string_equal(tree_item(back, i)->text, tree_item(list, i)->text);
        assert_int_equal(tree_item(back, i)->quoted, tree_item(list, i)->quoted);
    }
    assert_fails(json_parse(&region, json.bytes, json.length - 1, "notes", &error), error, STATUS_DATA,
                 "notes: bad JSON");
    text_free(&json);
}

TEST(a_later_option_is_written_only_away_from_its_default)
{
    typedef struct {
        int64_t folds;
    } Inner;
    typedef struct {
        double first, later;
        bool flag;
        Inner section;
    } Spec;
    const Option inner[] = {OPTION(Inner, folds, INTEGER, "", "1", .omit_when_default = true), {0}};
    const Option table[] = {OPTION(Spec, first, NUMBER, "", "0.5"),
                            OPTION(Spec, later, NUMBER, "", "1e-3", .omit_when_default = true),
                            OPTION(Spec, flag, FLAG, "", .omit_when_default = true),
                            OPTION(Spec, section, SECTION, "", .options = inner, .omit_when_default = true),
                            {0}};
    const char *cases[][2] = {
        {"{}", "{first: 0.5}"},
        {"{later: 0.001, flag: false, section: {folds: 1}}", "{first: 0.5}"},
        {"{later: 0, flag: true, section: {folds: 5}}",
         "{first: 0.5, later: 0, flag: true, section: {folds: 5}}"},
    };
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        Spec spec = {0};
        assert_ok(options_read(&region, table, parsed(cases[i][0]), "it", &spec, &error), error);
        assert_true(tree_equal(options_write(&region, table, &spec), parsed(cases[i][1])));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_follow_yaml_1_2),
        cmocka_unit_test(values_and_keys_know_their_places),
        cmocka_unit_test(mistakes_are_placed_and_explained),
        cmocka_unit_test(anchors_and_merge_keys_work),
        cmocka_unit_test(limits_are_refused_by_name),
        cmocka_unit_test(variables_expand_once_and_after_parsing),
        cmocka_unit_test(configs_merge_by_key_but_lists_and_changed_kinds_whole),
        cmocka_unit_test(set_replaces_along_a_path),
        cmocka_unit_test(set_reaches_into_every_spelling_of_a_kind),
        cmocka_unit_test(set_finds_layers_by_index_and_name),
        cmocka_unit_test(written_yaml_reads_back_the_same),
        cmocka_unit_test(a_later_option_is_written_only_away_from_its_default),
        cmocka_unit_test(json_for_others_is_always_valid),
        cmocka_unit_test(lossless_json_keeps_every_byte_and_spelling),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    region_free(&region);
    return failed;
}
