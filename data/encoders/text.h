/* What the files of the text encoder share. */
#pragma once

#include "data/encoders/encoder.h"

typedef enum { CUT_SPACE, CUT_WORD, CUT_CHAR, CUT_BPE } TextCut;

enum { MOST_TOKENS = MAX_INDEXED - RESERVED_TOKENS, NO_LABEL = -1 };

typedef struct {
    ColumnOptions common;
    TextCut tokenize;
    bool lowercase, reverse, aligned;
    const char *vocabulary, *drop;
    int64_t min_count, max_tokens, max_length;
} TextOptions;

typedef struct {
    TextList tokens; /* after the reserved ones */
    TextList merges; /* of subwords */
    int64_t longest;
} TextLearned;

/*
 * A cell is a Span of codes of `words`, so that a reference keeps the words that the vocabulary lacks. A
 * word's tokens are those from starts[code] up to starts[code + 1]: one, unless they are subwords.
 */
typedef struct {
    Dictionary *words;
    const int32_t *tokens;
    const int64_t *starts;
    const Feature *labelled; /* of aligned labels: the input. Their `tokens` are classes, or NO_LABEL */
} TextState;

static inline const TextOptions *text_options(const Feature *feature)
{
    return feature->choice.spec;
}

/* text_cells.c: the encoder's `prepare`. */
bool text_cut_cells(Feature *feature, Error *error);
bool text_reject_long(Feature *feature, int64_t row, int64_t tokens, Error *error); /* past MAX_STEPS */

/* text_vocabulary.c */
extern const char *const reserved_token_names[RESERVED_TOKENS];
bool text_learn_vocabulary(Feature *feature, Error *error);
bool text_check_vocabulary(const Feature *feature, Error *error); /* which a model file may have given */
void text_match_words(Feature *feature);                          /* fills in the state's tokens */

/* text_labels.c: what an aligned target does otherwise. */
bool text_labels_check_options(const Choice *choice, Error *error);
bool text_labels_check_counts(Feature *feature, Error *error); /* once its cells are cut */
bool text_labels_describe(Feature *feature, Error *error);
bool text_labels_apply(Feature *feature, Error *error);
bool text_is_labelled(const Feature *feature); /* whether one of its peers is such a target */
