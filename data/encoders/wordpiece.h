/* BERT's tokenizer: its normalisation, and words as the longest pieces of a checkpoint's vocabulary. */
#pragma once

#include "data/table/dictionary.h"
#include "engine/base/options.h"

typedef struct {
    TextList tokens;   /* by id */
    TextList specials; /* those that a text may spell out, such as [SEP] */
    bool lowercase, strip_accents;
} WordPieceRules;

/* What a tokenizer.json says of letters. A vocab.txt says nothing. */
typedef struct {
    bool lowercase, strips_accents, keeps_accents;
} WordPieceCasing;

/* wordpiece_file.c: fills in `tokens` and `specials` from a vocab.txt or a tokenizer.json. */
bool wordpiece_parse(Region *region, Slice content, const char *path, WordPieceRules *rules,
                     WordPieceCasing *casing, Error *error);

/* The first of [UNK], [CLS] and [SEP] that the tokens lack, or NULL. */
const char *wordpiece_lacking(TextList tokens);

typedef struct {
    WordPieceRules rules;
    int32_t unknown, first, last; /* the ids of [UNK], [CLS] and [SEP] */
    Dictionary pieces;
    Buffer ids; /* int32_t, by the code of a piece */

    Buffer word, candidate;
    int64_t characters; /* of the word */
} WordPiece;

void wordpiece_open(WordPiece *wordpiece, WordPieceRules rules); /* whose tokens lack nothing */
void wordpiece_close(WordPiece *wordpiece);

/* Appends the ids of valid UTF-8 as int32_t, without [CLS] and [SEP]. There may be none. */
void wordpiece_split(WordPiece *wordpiece, Slice text, Buffer *ids);
