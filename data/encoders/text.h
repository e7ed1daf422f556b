/* What the files of the text encoder share. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/encoders/wordpiece.h"

typedef enum { CUT_SPACE, CUT_WORD, CUT_CHAR, CUT_BPE, CUT_WORDPIECE } TextCut;
typedef enum { ACCENTS_AUTO, ACCENTS_KEEP, ACCENTS_STRIP } Accents;

enum { MOST_TOKENS = MAX_INDEXED - RESERVED_TOKENS, NO_LABEL = -1 };
enum { WORDPIECE_MARKS = 2 }; /* [CLS] and [SEP] */

typedef struct {
    ColumnOptions common;
    TextCut tokenize;
    Accents accents;
    bool lowercase, reverse, aligned;
    const char *vocabulary, *drop;
    int64_t min_count, max_tokens, max_length;
} TextOptions;

typedef struct {
    TextList tokens; /* after the reserved ones; wordpiece has none of those */
    TextList merges; /* of subwords */
    int64_t longest;
    /* As in WordPieceRules */
    TextList specials;
    bool lowercase, strip_accents;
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
    int32_t first, last;     /* the ids of [CLS] and [SEP] */
} TextState;

static inline const TextOptions *text_options(const Feature *feature)
{
    return feature->choice.spec;
}

static inline bool text_cuts_subwords(const TextOptions *options)
{
    return options->tokenize == CUT_BPE || options->tokenize == CUT_WORDPIECE;
}

/* text_cells.c: the encoder's `prepare`. */
bool text_cut_cells(Feature *feature, Error *error);
bool text_reject_long(Feature *feature, int64_t row, int64_t tokens, Error *error); /* past MAX_STEPS */

/* text_vocabulary.c */
extern const char *const reserved_token_names[RESERVED_TOKENS];
bool text_learn_vocabulary(Feature *feature, Error *error);
bool text_check_vocabulary(const Feature *feature, Error *error); /* which a model file may have given */
void text_index_vocabulary(Feature *stored);                      /* the encoder's `index` */
void text_match_words(Feature *feature);                          /* fills in the state's tokens */

/* text_wordpiece.c */
bool text_wordpiece_check_options(const Choice *choice, Error *error);
void text_wordpiece_omit_case(const Choice *choice, Tree *options);       /* the encoder's `omit_defaults` */
bool text_wordpiece_learn(Feature *feature, Slice content, Error *error); /* of the vocabulary file */
bool text_wordpiece_check_vocabulary(const Feature *feature, Error *error);
void text_wordpiece_index(Feature *stored);
void text_wordpiece_match(Feature *feature, Buffer *tokens, int64_t *starts);
bool text_wordpiece_read(const Feature *feature, Span span, int64_t steps, int32_t *tokens, Error *error);

/* text_labels.c: what an aligned target does otherwise. */
bool text_labels_check_options(const Choice *choice, Error *error);
bool text_labels_check_counts(Feature *feature, Error *error); /* once its cells are cut */
bool text_labels_describe(Feature *feature, Error *error);
bool text_labels_apply(Feature *feature, Error *error);
bool text_is_labelled(const Feature *feature); /* whether one of its peers is such a target */
