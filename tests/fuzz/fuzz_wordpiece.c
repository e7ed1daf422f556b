/* Any text as a vocab.txt or tokenizer.json: it is refused, or splits that same text into ids that it has. */
#include "data/encoders/wordpiece.h"
#include "tests/fuzz/harness.h"

static void split(WordPieceRules rules, Slice text)
{
    WordPiece wordpiece;
    Buffer ids = {0};
    wordpiece_open(&wordpiece, rules);
    wordpiece_split(&wordpiece, text, &ids);
    for (int64_t i = 0; i < BUFFER_COUNT(&ids, int32_t); i++)
        require(((int32_t *)ids.bytes)[i] >= 0 && ((int32_t *)ids.bytes)[i] < rules.tokens.count);
    wordpiece_close(&wordpiece);
    buffer_free(&ids);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    const Slice text = slice_of(harness_text(&region, bytes, length));
    WordPieceRules rules;
    Error error = {0};
    if (wordpiece_parse(&region, text, "vocabulary", &rules, &(WordPieceCasing){0}, &error)) {
        rules.lowercase = length & 1;
        rules.strip_accents = length & 2;
        split(rules, text);
    } else {
        harness_check_refusal(&error);
    }
    region_free(&region);
    return 0;
}
