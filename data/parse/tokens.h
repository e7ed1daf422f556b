/* Cuts text into tokens. */
#pragma once

#include <locale.h>
#include <regex.h>

#include "data/parse/buffer.h"
#include "data/parse/slice.h"

typedef enum {
    TOKENIZE_SPACE,
    TOKENIZE_WORD, /* runs of letters, their marks and digits; any other sign is a token of its own */
    TOKENIZE_CHAR,
    TOKENIZE_WORD_V1, /* under PREPROCESSING_V1: the C library's letters, which leave out half of the marks */
    TOKENIZE_BLANK,   /* at spaces, tabs and line ends alone */
} TokenRule;

typedef struct {
    TokenRule rule;
    bool lowercase, drops;
    regex_t dropped;
    locale_t locale; /* C.UTF-8, only for `dropped` and TOKENIZE_WORD_V1 */
    Buffer lowered;
    Slice rest;
} Tokenizer;

/* `drop` is an extended regular expression or NULL. The error does not say where that was written. */
bool tokenizer_open(Tokenizer *tokenizer, TokenRule rule, bool lowercase, const char *drop, Error *error);
void tokenizer_close(Tokenizer *tokenizer);

/* The text is valid UTF-8, and lasts while its tokens are taken. */
void tokenizer_start(Tokenizer *tokenizer, Slice text);
bool tokenizer_next(Tokenizer *tokenizer, Slice *token);

bool tokenizer_drops(const Tokenizer *tokenizer, const char *token);
