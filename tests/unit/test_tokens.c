/* Tokens, on which saved vocabularies depend. */
#include <utf8proc.h>
#include <wctype.h>

#include "data/parse/tokens.h"
#include "tests/support/testing.h"

static void assert_tokens(TokenRule rule, const char *text, const char *expected)
{
    Tokenizer tokenizer;
    Text joined = {0};
    assert_true(tokenizer_open(&tokenizer, rule, true, NULL, &(Error){0}));
    tokenizer_start(&tokenizer, slice_of(text));
    for (Slice token; tokenizer_next(&tokenizer, &token);)
        text_format(&joined, "%.*s|", (int)token.length, token.bytes);
    assert_string_equal(text_string(&joined), expected);
    text_free(&joined);
    tokenizer_close(&tokenizer);
}

TEST(words_keep_their_marks)
{
    assert_tokens(TOKENIZE_WORD, "ÄPFEL,\u00a0x_1 e\u0301te", "äpfel|,|x_1|e\u0301te|");
    assert_tokens(TOKENIZE_WORD, "नमस्ते", "नमस्ते|");
    assert_tokens(TOKENIZE_WORD, "\u2764\ufe0fyou", "\u2764|\ufe0f|you|");
}

TEST(the_first_version_cuts_at_a_virama)
{
    assert_tokens(TOKENIZE_WORD_V1, "नमस्ते", "नमस|\u094d|ते|");
}

/* Models of the first version had them from the C library. Unicode still adds pairs of letters elsewhere. */
TEST(case_and_spaces_are_the_c_librarys)
{
    const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    assert_non_null(locale);
    for (int32_t character = 1; character <= 0x3000; character++) {
        if (!iswprint_l((wint_t)character, locale) && character > 0xff)
            continue;
        char text[8] = "a", expected[16] = "a";
        const bool space = iswspace_l((wint_t)character, locale) || character == 0xa0 || character == 0x202f;
        const int32_t small = space ? '|' : (int32_t)towlower_l((wint_t)character, locale);
        text[1 + utf8proc_encode_char(character, (uint8_t *)text + 1)] = 'b';
        memcpy(expected + 1 + utf8proc_encode_char(small, (uint8_t *)expected + 1), "b|", sizeof "b|");
        assert_tokens(TOKENIZE_SPACE, text, expected);
    }
    freelocale(locale);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_keep_their_marks),
        cmocka_unit_test(the_first_version_cuts_at_a_virama),
        cmocka_unit_test(case_and_spaces_are_the_c_librarys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
