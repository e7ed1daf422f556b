/* Splits, lowers and filters tokens. */
#include "data/parse/tokens.h"

#include <utf8proc.h>
#include <wctype.h>

enum { LONGEST_PATTERN = 1024, MOST_REPEATS = 10000 };

/* Counted repeats are expanded when they are compiled, and nested ones multiply. */
static bool is_too_large(const char *pattern)
{
    int64_t repeats = 1;
    for (const char *at = pattern; (at = strchr(at, '{')); at++) {
        char *end;
        int64_t least = strtoll(at + 1, &end, 10), most = *end == ',' ? strtoll(end + 1, NULL, 10) : least;
        repeats = size_product(repeats, max64(1, max64(least, most)));
    }
    for (const char *at = pattern; (at = strchr(at, '+')); at++)
        repeats = size_product(repeats, at > pattern && strchr(")+*?}", at[-1]) ? 2 : 1);
    return repeats > MOST_REPEATS || strlen(pattern) > LONGEST_PATTERN;
}

static bool compile(Tokenizer *tokenizer, const char *pattern, Error *error)
{
    Text posix = {0}; /* POSIX has no \d */
    bool refers_back = false;
    for (const char *at = pattern; *at; at++) {
        bool escape = at[0] == '\\' && at[1];
        refers_back |= escape && is_digit(at[1]);
        if (escape && at[1] == 'd')
            text_append(&posix, "[0-9]");
        else
            text_append_bytes(&posix, at, 1 + escape);
        at += escape;
    }
    char reason[200] = "it is too large, or refers back to a group";
    const locale_t previous = uselocale(tokenizer->locale);
    int outcome = refers_back || is_too_large(pattern)
                      ? -1
                      : regcomp(&tokenizer->dropped, text_string(&posix), REG_EXTENDED);
    uselocale(previous);
    text_free(&posix);
    if (outcome > 0)
        regerror(outcome, &tokenizer->dropped, reason, sizeof reason);
    tokenizer->drops = outcome == 0;
    return outcome == 0 || fail(error, STATUS_USAGE, "'drop' is not a usable regular expression: %s", reason);
}

bool tokenizer_open(Tokenizer *tokenizer, TokenRule rule, bool lowercase, const char *drop, Error *error)
{
    *tokenizer = (Tokenizer){rule, lowercase};
    if (!drop && rule != TOKENIZE_WORD_V1)
        return true;
    tokenizer->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!tokenizer->locale)
        return fail(
            error, STATUS_RESOURCE,
            "this text column needs the locale C.UTF-8, which this system lacks; install it, or copy "
            "/usr/lib/locale/C.utf8 from a system that has it into a folder and set LOCPATH to that folder");
    if (!drop || compile(tokenizer, drop, error))
        return true;
    tokenizer_close(tokenizer);
    return false;
}

void tokenizer_close(Tokenizer *tokenizer)
{
    if (tokenizer->drops)
        regfree(&tokenizer->dropped);
    if (tokenizer->locale)
        freelocale(tokenizer->locale);
    buffer_free(&tokenizer->lowered);
}

static int first_character(Slice text, uint32_t *character)
{
    *character = (uint8_t)*text.bytes;
    return *character < 0x80 ? 1 : (int)max64(slice_character(text, character), 1);
}

void tokenizer_start(Tokenizer *tokenizer, Slice text)
{
    tokenizer->rest = text;
    if (!tokenizer->lowercase)
        return;
    buffer_resize(&tokenizer->lowered, 0);
    while (text.length > 0) {
        uint32_t character;
        uint8_t bytes[4];
        text = slice_from(text, first_character(text, &character));
        buffer_append(&tokenizer->lowered, bytes,
                      utf8proc_encode_char(utf8proc_tolower((int32_t)character), bytes));
    }
    tokenizer->rest = (Slice){tokenizer->lowered.bytes, tokenizer->lowered.length};
}

/* A figure space groups the digits of a number. */
static bool is_space(const Tokenizer *tokenizer, uint32_t character)
{
    if (tokenizer->rule == TOKENIZE_BLANK)
        return character == ' ' || character == '\t' || character == '\n' || character == '\r';
    if (character < 0x80)
        return character == ' ' || (character >= '\t' && character <= '\r');
    const utf8proc_category_t category = utf8proc_category((int32_t)character);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP && character != 0x2007;
}

/* A mark, such as an accent or the selector after an emoji, goes on with a word but starts none. */
static bool is_in_word(const Tokenizer *tokenizer, uint32_t character, bool starts)
{
    if (tokenizer->rule == TOKENIZE_WORD_V1)
        return iswalnum_l(character, tokenizer->locale) || character == '_' ||
               (character >= 0x300 && character < 0x370);
    const utf8proc_category_t category = utf8proc_category((int32_t)character);
    if (category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC)
        return !starts;
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
           category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_NL || character == '_';
}

bool tokenizer_next(Tokenizer *tokenizer, Slice *token)
{
    Slice *rest = &tokenizer->rest;
    uint32_t character = ' ';
    do {
        if (rest->length == 0)
            return false;
        *token = (Slice){rest->bytes, first_character(*rest, &character)};
        *rest = slice_from(*rest, token->length);
    } while (tokenizer->rule != TOKENIZE_CHAR && is_space(tokenizer, character));
    const bool to_space = tokenizer->rule == TOKENIZE_SPACE || tokenizer->rule == TOKENIZE_BLANK;
    bool runs_on = to_space || (tokenizer->rule != TOKENIZE_CHAR && is_in_word(tokenizer, character, true));
    while (runs_on && rest->length > 0) {
        int length = first_character(*rest, &character);
        if (to_space ? is_space(tokenizer, character) : !is_in_word(tokenizer, character, false))
            break;
        token->length += length;
        *rest = slice_from(*rest, length);
    }
    return true;
}

/* POSIX finds the longest match, so the whole token matches if any match is all of it. */
bool tokenizer_drops(const Tokenizer *tokenizer, const char *token)
{
    if (!tokenizer->drops)
        return false;
    regmatch_t match;
    const locale_t previous = uselocale(tokenizer->locale);
    const bool found = regexec(&tokenizer->dropped, token, 1, &match, 0) == 0;
    uselocale(previous);
    return found && match.rm_so == 0 && !token[match.rm_eo];
}
