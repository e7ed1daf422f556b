/* Reads a checkpoint's vocab.txt or tokenizer.json, and refuses tokenizers that are not BERT's. */
#include <jansson.h>

#include "data/encoders/wordpiece.h"
#include "data/sources/text_file.h"

enum { MOST_SPECIALS = 1024 }; /* each is looked for at every character */

/* A token's id is its line, so blank lines count, but for those at the end. */
static void parse_lines(Region *region, Slice content, WordPieceRules *rules)
{
    static const char *const specials[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    while (content.length > 0) {
        const Slice line = slice_trim(line_take(&content));
        APPEND(region, rules->tokens, region_format(region, "%.*s", (int)line.length, line.bytes));
    }
    while (rules->tokens.count > 0 && !*rules->tokens.items[rules->tokens.count - 1])
        rules->tokens.count--;
    for (int64_t i = 0; i < COUNT_OF(specials); i++)
        APPEND(region, rules->specials, specials[i]);
}

/* What a tokenizer.json must say, in JSON, where it has the key at all. */
static const struct {
    const char *part, *key, *value;
} bert_settings[] = {
    {"model", "type", "\"WordPiece\""},
    {"model", "unk_token", "\"[UNK]\""},
    {"model", "continuing_subword_prefix", "\"##\""},
    {"model", "max_input_chars_per_word", "100"},
    {"normalizer", "type", "\"BertNormalizer\""},
    {"normalizer", "clean_text", "true"},
    {"normalizer", "handle_chinese_chars", "true"},
    {"pre_tokenizer", "type", "\"BertPreTokenizer\""},
};

static bool check_settings(const json_t *root, const char *path, Error *error)
{
    for (int64_t i = 0; i < COUNT_OF(bert_settings); i++) {
        const json_t *part = json_object_get(root, bert_settings[i].part);
        const json_t *value =
            json_is_object(part) ? json_object_get(part, bert_settings[i].key) : json_null();
        char *spelt = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
        const bool agrees =
            !spelt || text_equal(spelt, bert_settings[i].value) ||
            fail(error, STATUS_DATA, "%s is not BERT's WordPiece tokenizer: its %s.%s is %.60s, not %s", path,
                 bert_settings[i].part, bert_settings[i].key, spelt, bert_settings[i].value);
        free(spelt);
        TRY(agrees);
    }
    return true;
}

/* `tokens` has room for every id that leaves no gap. */
static bool place_token(Region *region, TextList *tokens, const char *token, const json_t *id)
{
    const int64_t at = json_is_integer(id) ? json_integer_value(id) : -1;
    if (!token || at < 0 || at >= tokens->capacity)
        return false;
    if (!tokens->items[at])
        tokens->items[at] = region_text(region, token);
    tokens->count = max64(tokens->count, at + 1);
    return text_equal(tokens->items[at], token);
}

static bool read_tokens(Region *region, json_t *vocabulary, const json_t *added, TextList *tokens)
{
    const size_t most = json_object_size(vocabulary) + json_array_size(added);
    *tokens = (TextList){NEW_ARRAY(region, const char *, most), 0, (int64_t)most};
    for (void *at = json_object_iter(vocabulary); at; at = json_object_iter_next(vocabulary, at))
        TRY(place_token(region, tokens, json_object_iter_key(at), json_object_iter_value(at)));
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *entry = json_array_get(added, i);
        TRY(place_token(region, tokens, json_string_value(json_object_get(entry, "content")),
                        json_object_get(entry, "id")));
    }
    for (int64_t id = 0; id < tokens->count; id++) /* a token that its vocab.txt listed twice left a gap */
        if (!tokens->items[id])
            tokens->items[id] = "";
    return tokens->count > 0;
}

static bool read_specials(Region *region, const json_t *added, const char *path, TextList *specials,
                          Error *error)
{
    if (json_array_size(added) > MOST_SPECIALS)
        return fail(error, STATUS_DATA, "%s adds more than the limit of %d tokens", path, MOST_SPECIALS);
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *entry = json_array_get(added, i);
        const char *token = json_string_value(json_object_get(entry, "content"));
        if (json_is_true(json_object_get(entry, "normalized")) ||
            json_is_true(json_object_get(entry, "single_word")) || strpbrk(token, " \t\r\n"))
            return fail(error, STATUS_DATA,
                        "%s adds the token '%s', which is normalized, a single word or several; only tokens "
                        "that are matched as they are written, like [SEP], can be added",
                        path, slice_excerpt(slice_of(token)).text);
        APPEND(region, *specials, region_text(region, token));
    }
    return true;
}

static bool read_tokenizer(Region *region, const json_t *root, const char *path, WordPieceRules *rules,
                           WordPieceCasing *casing, Error *error)
{
    TRY(check_settings(root, path, error));
    const json_t *added = json_object_get(root, "added_tokens"),
                 *normalizer = json_object_get(root, "normalizer");
    if (!read_tokens(region, json_object_get(json_object_get(root, "model"), "vocab"), added, &rules->tokens))
        return fail(error, STATUS_DATA, "%s is damaged: its model.vocab does not number the tokens from 0",
                    path);
    const json_t *strips = json_object_get(normalizer, "strip_accents");
    *casing = (WordPieceCasing){json_is_true(json_object_get(normalizer, "lowercase")), json_is_true(strips),
                                json_is_false(strips)};
    return read_specials(region, added, path, &rules->specials, error);
}

static bool parse_json(Region *region, Slice content, const char *path, WordPieceRules *rules,
                       WordPieceCasing *casing, Error *error)
{
    json_error_t problem;
    json_t *root = json_loadb(content.bytes, (size_t)content.length, 0, &problem);
    if (!root)
        return fail(error, STATUS_DATA, "%s: bad JSON on line %d: %s", path, problem.line, problem.text);
    const bool read = read_tokenizer(region, root, path, rules, casing, error);
    json_decref(root);
    return read;
}

bool wordpiece_parse(Region *region, Slice content, const char *path, WordPieceRules *rules,
                     WordPieceCasing *casing, Error *error)
{
    *rules = (WordPieceRules){0};
    *casing = (WordPieceCasing){0};
    int64_t first = 0;
    while (first < content.length && strchr(" \t\r\n", content.bytes[first]))
        first++;
    if (slice_take_suffix(&(Slice){path, (int64_t)strlen(path)}, ".json") ||
        (first < content.length && content.bytes[first] == '{'))
        TRY(parse_json(region, content, path, rules, casing, error));
    else
        parse_lines(region, content, rules);
    const char *lacking = wordpiece_lacking(rules->tokens);
    return !lacking ||
           fail(error, STATUS_DATA,
                "%s lacks the token %s; give the vocab.txt or tokenizer.json of a model like BERT", path,
                lacking);
}
