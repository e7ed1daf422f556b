/* Byte-pair encoding: against a learner that recounts for every merge, and as the text encoder uses it. */
#include "data/encoders/subwords.h"
#include "engine/base/clock.h"
#include "engine/core/random.h"
#include "tests/support/tables.h"

#define BPE "{type: text, tokenize: bpe}"
#define PAIRS "train: t.csv, target: y, csv: {header: true}"

enum { WORDS = 60, LONGEST = 14, LETTERS = 3, FIRST_MERGED = FIXED_PIECES + LETTERS, MOST = 1024 };

typedef struct {
    int32_t pieces[LONGEST + 1];
    int length;
} PlainWord;

/* The commonest pair, and of equals the one of the earliest pieces. Gives its count. */
static int64_t recount(const PlainWord *words, const Tally *tallies, int32_t pair[2])
{
    static int64_t counts[MOST][MOST];
    int64_t best = 0;
    for (int w = 0; w < WORDS; w++)
        for (int i = 0; i + 1 < words[w].length; i++)
            counts[words[w].pieces[i]][words[w].pieces[i + 1]] += tallies[w].count;
    for (int w = 0; w < WORDS; w++) {
        for (const int32_t *at = words[w].pieces; at + 1 < words[w].pieces + words[w].length; at++) {
            const int64_t count = counts[at[0]][at[1]];
            if (count > best || (count == best && at[0] * MOST + at[1] < pair[0] * MOST + pair[1])) {
                best = count;
                memcpy(pair, at, 2 * sizeof *at);
            }
            counts[at[0]][at[1]] = 0;
        }
    }
    return best;
}

static void merge_plainly(PlainWord *word, const int32_t pair[2], int32_t merged)
{
    int kept = 0;
    for (int i = 0; i < word->length; i++) {
        const bool merges =
            i + 1 < word->length && word->pieces[i] == pair[0] && word->pieces[i + 1] == pair[1];
        word->pieces[kept++] = merges ? merged : word->pieces[i];
        i += merges;
    }
    word->length = kept;
}

/* Three letters give many ties and runs such as "aaaa", where a pair overlaps itself. */
static void compare_with_recounting(uint64_t seed)
{
    Region region = {0};
    Tally tallies[WORDS];
    for (int w = 0; w < WORDS; w++) {
        const uint64_t draw = random_mix(seed, (uint64_t)w);
        char *name = region_allocate(&region, LONGEST + 1);
        for (uint64_t i = 0; i <= draw % LONGEST; i++)
            name[i] = "aaabbc"[random_mix(draw, i) % 6];
        tallies[w] = (Tally){name, 1 + (WORDS - w) / 25};
    }
    TextList pieces = {0}, merges = {0};
    Subwords subwords;
    subwords_learn(&region, tallies, WORDS, MOST, 1, &pieces, &merges);
    assert_true(subwords_open(&subwords, pieces, merges));

    PlainWord words[WORDS];
    for (int w = 0; w < WORDS; w++) {
        words[w] = (PlainWord){{WORD_START_PIECE}, 1};
        for (const char *letter = tallies[w].name; *letter; letter++)
            words[w].pieces[words[w].length++] = dictionary_find(&subwords.pieces, (Slice){letter, 1});
    }
    int32_t count = 0;
    for (int32_t pair[2] = {0}; recount(words, tallies, pair) >= 2; count++) {
        assert_true(count < merges.count);
        assert_string_equal(merges.items[count],
                            spell("%s %s", pieces.items[pair[0]], pieces.items[pair[1]]));
        for (int w = 0; w < WORDS; w++)
            merge_plainly(&words[w], pair, FIRST_MERGED + count);
    }
    assert_int_equal(count, merges.count);
    for (int w = 0; w < WORDS; w++) {
        Buffer split = {0};
        subwords_split(&subwords, slice_of(tallies[w].name), &split);
        assert_int_equal(BUFFER_COUNT(&split, int32_t), words[w].length);
        assert_memory_equal(split.bytes, words[w].pieces, (size_t)split.length);
        buffer_free(&split);
    }
    subwords_close(&subwords);
    region_free(&region);
}

TEST(merges_and_splits_are_those_of_plain_recounting)
{
    for (uint64_t seed = 0; seed < 40; seed++)
        compare_with_recounting(seed);
}

TEST(only_training_rows_are_learnt_from_and_the_rest_is_spelt_in_bytes)
{
    put("t.csv", "x,y\nlow low. low.,1\nlower,2\nlowé zz zz,3\n");
    Dataset *dataset = opened(PAIRS ", validation: 1, split: ordered, columns: {x: " BPE "}");
    assert_string_equal(examples_of(dataset, SPLIT_TRAIN), "▁low ▁low . ▁low . > -1; ▁low e r > 1");
    assert_string_equal(examples_of(dataset, SPLIT_VALIDATION),
                        "▁low <0xC3> <0xA9> ▁ <0x7A> <0x7A> ▁ <0x7A> <0x7A> > 3");
}

TEST(the_options_of_text_count_pieces)
{
    put("t.csv", "x,y\nAb ab __x__ abc d,1\nab,2\n");
    assert_reads(PAIRS
                 ", columns: {x: {type: text, tokenize: bpe, lowercase: true, drop: '__.*', reverse: true, "
                 "max_length: 3}}",
                 "▁ab ▁ab ▁ab > -1; ▁ab > 1");
    assert_reads(PAIRS ", columns: {x: {type: text, tokenize: bpe, max_tokens: 258, max_length: 4}}",
                 "▁ <0x41> <0x62> ▁ > -1; ▁ <0x61> <0x62> > 1");
    assert_refused(PAIRS ", columns: {x: {type: text, tokenize: bpe, max_tokens: 256}}", STATUS_USAGE,
                   "raise max_tokens");
    assert_refused(PAIRS ", columns: {x: {type: text, tokenize: bpe, vocabulary: t.csv}}", STATUS_USAGE,
                   "takes no file");
}

static const char *decoded(Dataset *dataset, const int32_t *tokens, int64_t count)
{
    Text text = {0};
    dataset->decode(dataset, 1, tokens, count, &text);
    const char *kept = spell("%s", text_string(&text));
    text_free(&text);
    return kept;
}

TEST(pieces_join_into_the_words_that_they_came_from)
{
    const char *sentence = "<unk> </s> <0x41> a▁b ▁ naïve 日本語 🙂";
    put("t.csv", spell("x,y\n1,<unk> </s> <0x41> a▁b <unk> </s> <0x41> a▁b\n2,naive\n3,%s\n", sentence));
    Dataset *dataset =
        opened(PAIRS ", validation: 1, split: ordered, columns: {y: {type: text, tokenize: bpe, "
                     "reverse: true}}");
    Error error;
    Batch batch;
    int32_t tokens[64];
    Cursor *cursor = dataset->start(dataset, &(Pass){SPLIT_VALIDATION, 1}, &error);
    assert_ok(cursor->next(cursor, &batch, &error), error);
    assert_ok(cursor->read(cursor, 0, 1, (Destination[]){{0}, {tokens, batch.lengths[1][0]}}, &error), error);
    assert_string_equal(decoded(dataset, tokens, batch.lengths[1][0] - 1), sentence);
    cursor->close(cursor);

    enum { BYTE = RESERVED_TOKENS, START = RESERVED_TOKENS + WORD_START_PIECE };
    const int32_t broken[] = {START, BYTE + 'b', BYTE, BYTE + '\n', START, START, BYTE + 0xC3, BYTE + 'a'};
    assert_string_equal(decoded(dataset, broken, COUNT_OF(broken)), "a\uFFFD \uFFFDb");
}

TEST(an_enormous_word_is_quick_and_past_the_limit_of_steps_it_is_refused)
{
    put("t.csv", spell("x,y\n%s,1\nab,2\n", repeated("aab", 100000)));
    const double start = clock_seconds();
    Dataset *dataset = opened(PAIRS ", columns: {x: " BPE "}");
    assert_in_range(dataset->schema.fields.items[0].shape.sizes[0], 300000 / 64, 300000 / 32);
    assert_true(clock_seconds() - start < 30); /* a pass over the word for each of its merges takes minutes */
    assert_refused(PAIRS ", columns: {x: {type: text, tokenize: bpe, max_tokens: 260}}", STATUS_DATA,
                   "t.csv:2: column 'x' has 200,001 tokens here, beyond the limit");
}

TEST(stored_merges_are_checked)
{
    put("t.csv", "x,y\nab ab,1\nab,2\n");
    const Dataset *dataset = opened(PAIRS ", columns: {x: " BPE "}");
    static const char *const lists[] = {"merges", "merges", "merges", "tokens", "tokens", "tokens"};
    static const char *const texts[] = {"a b", "▁a", "▁ b", "<0x1>", "ab", "a"};
    static const int places[] = {0, 0, 0, 1, FIXED_PIECES, FIXED_PIECES + 1};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        Region region = {0};
        Error error;
        Tree *fitted = tree_copy(&region, dataset->fitted);
        const Tree *column = tree_item(tree_get(tree_item(tree_get(fitted, "inputs"), 0), "columns"), 0);
        tree_item(tree_get(tree_get(column, "learned"), lists[i]), places[i])->text = texts[i];
        assert_fails(preprocessor_read(fitted, &error), error, STATUS_DATA,
                     "merges that do not give its tokens");
        region_free(&region);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(merges_and_splits_are_those_of_plain_recounting),
        TABLE_TEST(only_training_rows_are_learnt_from_and_the_rest_is_spelt_in_bytes),
        TABLE_TEST(the_options_of_text_count_pieces),
        TABLE_TEST(pieces_join_into_the_words_that_they_came_from),
        TABLE_TEST(an_enormous_word_is_quick_and_past_the_limit_of_steps_it_is_refused),
        TABLE_TEST(stored_merges_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
