/* WordPiece in the text encoder, on a synthetic vocabulary. `make test-interop` compares real ones. */
#include <stdio.h>

#include "tests/support/tables.h"

#define VOCABULARY                                                                                           \
    "[PAD]\nthe\n\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##aff\n##able\n##a\na\n##b\ncafe\nCafé\ncafé\n,\n$\n[" \
    "\n]\nsep\n中\n文\n"                                                                                   \
    "σ\n##σ\nᄒ\n##ᅡ\n##ᆫ\ni\n##\u0307\n"
#define COLUMN(options) \
    "train: t.csv, target: y, columns: {x: {type: text, tokenize: wordpiece, " options "}}"
#define CASED COLUMN("vocabulary: vocab.txt")
#define UNCASED COLUMN("vocabulary: vocab.txt, lowercase: true")
#define FROM_JSON COLUMN("vocabulary: tokenizer.json")

static void put_rows(const char *text)
{
    put("t.csv", spell("x,y\n\"%s\",1\nthe,2\n", text));
}

static void assert_splits(const char *settings, const char *text, const char *pieces)
{
    put_rows(text);
    assert_reads(settings, spell("[CLS] %s%s[SEP] > -1; [CLS] the [SEP] > 1", pieces, *pieces ? " " : ""));
}

TEST(words_become_their_longest_pieces)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(CASED, "unaffable,the$Café", "un ##aff ##able , the $ Café");
    assert_splits(CASED, "unaffx The cafe\u0301", "[UNK] [UNK] [UNK]");
    assert_splits(CASED, "a中文a a😀 😀", "a 中 文 a [UNK] [UNK]");
    assert_splits(CASED, repeated("a", 100), spell("a%s", repeated(" ##a", 99)));
    assert_splits(CASED, repeated("a", 101), "[UNK]");
}

TEST(uncased_text_loses_its_capitals_and_accents)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(UNCASED, "CAFÉ cafe\u0301 ΣΣ 한 İ", "cafe cafe σ ##σ ᄒ ##ᅡ ##ᆫ i");
    assert_splits(COLUMN("vocabulary: vocab.txt, lowercase: true, accents: keep"), "CAFÉ İ",
                  "café i ##\u0307");
    assert_splits(COLUMN("vocabulary: vocab.txt, accents: strip"), "café Café", "cafe [UNK]");
}

TEST(controls_vanish_and_spaces_separate)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(CASED, "a\vb a\u200db a\uFFFDb a\uE000b", "a ##b a ##b a ##b a ##b");
    assert_splits(CASED, "a\u00a0a\u2007a\u2028a\ta\na", "a a a a a a");
    assert_splits(CASED, spell("%sa", repeated("\u200b ", 300)), "a");
    assert_splits(CASED, "\u200b", "");
    assert_splits(CASED, "", "");
    assert_said("reads as [CLS] [SEP]");
}

TEST(characters_are_classed_as_in_unicode_8)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(UNCASED, "a\u2E42a a\u2E43a", "a [UNK] a [UNK]");
    assert_splits(UNCASED, "a\u1ABDb a\u1ABFb", "a ##b [UNK]");
    assert_splits(UNCASED, "a\u166Da a\u1734b", "a [UNK] a a ##b");
}

TEST(special_tokens_count_only_as_they_are_spelt)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(UNCASED, "a[SEP]a [sep] [[MASK]", "a [SEP] a [ sep ] [ [MASK]");
}

TEST(ids_are_lines_and_outlive_the_file)
{
    put("vocab.txt", "\xEF\xBB\xBF[UNK]\r\n\r\nthe\r\n[SEP]\r\nThe\r\n[CLS] \r\nthe\r\n\r\n");
    put_rows("the The a");
    const Dataset *trained = opened(CASED);
    assert_int_equal(remove("vocab.txt"), 0);
    Dataset *dataset = try_reopen(trained, "t.csv", (DataRequest){0});
    assert_ok(dataset, *last_error());
    assert_int_equal(dataset->schema.fields.items[0].index_count, 7);

    Error error;
    Batch batch;
    int32_t ids[5];
    Cursor *cursor = dataset->start(dataset, &(Pass){SPLIT_TRAIN, 1}, &error);
    assert_ok(cursor->next(cursor, &batch, &error), error);
    assert_ok(cursor->read(cursor, 0, 1, (Destination[2]){{ids, 5}}, &error), error);
    assert_memory_equal(ids, ((int32_t[]){5, 6, 4, 0, 3}), sizeof ids);
    cursor->close(cursor);
}

TEST(max_length_counts_the_marks)
{
    put("vocab.txt", VOCABULARY);
    assert_splits(COLUMN("vocabulary: vocab.txt, max_length: 4"), "unaffable a", "un ##aff");
    assert_said("longer than its max_length in 1 of the rows");
    assert_refused(COLUMN("vocabulary: vocab.txt, max_length: 2"), STATUS_USAGE, "at least 3");
}

static void put_tokenizer(const char *model, const char *normalizer, const char *added)
{
    put("tokenizer.json",
        spell("{\"model\": {%s\"vocab\": {\"[SEP]\": 2, \"[UNK]\": 0, \"[CLS]\": 1, \"the\": 3, \"é\": 4, "
              "\"e\": 5}},"
              "\"normalizer\": {\"type\": \"BertNormalizer\", \"lowercase\": true%s},"
              "\"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"}, \"added_tokens\": [%s]}",
              model, normalizer, added));
}

TEST(a_tokenizer_json_brings_its_casing_and_added_tokens)
{
    put_tokenizer("", "", "{\"id\": 6, \"content\": \"<Q>\"}");
    assert_splits(FROM_JSON, "É<Q>The", "e <Q> the");
    const Tree *saved = tree_get(tree_get(opened(FROM_JSON)->settings, "columns"), "x");
    assert_non_null(tree_get(saved, "reverse"));
    assert_null(tree_get(saved, "lowercase"));
    assert_splits(COLUMN("vocabulary: tokenizer.json, lowercase: false"), "É é", "[UNK] é");
    put_tokenizer("", ", \"strip_accents\": false", "");
    assert_splits(FROM_JSON, "É", "é");
}

TEST(other_tokenizers_and_unfit_options_are_refused)
{
    put_rows("a");
    put_tokenizer("\"type\": \"BPE\", ", "", "");
    assert_refused(FROM_JSON, STATUS_DATA, "its model.type is \"BPE\", not \"WordPiece\"");
    put_tokenizer("", ", \"handle_chinese_chars\": false", "");
    assert_refused(FROM_JSON, STATUS_DATA, "normalizer.handle_chinese_chars is false");
    put_tokenizer("", "", "{\"id\": 6, \"content\": \"covid\", \"normalized\": true}");
    assert_refused(FROM_JSON, STATUS_DATA, "adds the token 'covid'");
    put_tokenizer("", "", "{\"id\": 5, \"content\": \"<Q>\"}");
    assert_refused(FROM_JSON, STATUS_DATA, "is damaged");
    put("tokenizer.json", "{\"model\":");
    assert_refused(FROM_JSON, STATUS_DATA, "bad JSON on line 1");

    put("vocab.txt", "[UNK]\n[CLS]\n");
    assert_refused(CASED, STATUS_DATA, "lacks the token [SEP]");
    put("vocab.txt", "[UNK]\n[CLS]\n[SEP]\nthe\n");
    opened(CASED);
    assert_said("has no capitals");
    assert_refused(COLUMN("lowercase: true"), STATUS_USAGE, "needs a 'vocabulary'");
    assert_refused(COLUMN("vocabulary: vocab.txt, max_tokens: 3"), STATUS_USAGE, "remove 'max_tokens'");
    assert_refused(
        "train: t.csv, target: x, columns: {x: {type: text, tokenize: wordpiece, vocabulary: vocab.txt}}",
        STATUS_USAGE, "'wordpiece' is for inputs");
    assert_refused("train: t.csv, target: y, columns: {x: {type: text, accents: keep}}", STATUS_USAGE,
                   "needs 'tokenize: wordpiece'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(words_become_their_longest_pieces),
        TABLE_TEST(uncased_text_loses_its_capitals_and_accents),
        TABLE_TEST(controls_vanish_and_spaces_separate),
        TABLE_TEST(characters_are_classed_as_in_unicode_8),
        TABLE_TEST(special_tokens_count_only_as_they_are_spelt),
        TABLE_TEST(ids_are_lines_and_outlive_the_file),
        TABLE_TEST(max_length_counts_the_marks),
        TABLE_TEST(a_tokenizer_json_brings_its_casing_and_added_tokens),
        TABLE_TEST(other_tokenizers_and_unfit_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
