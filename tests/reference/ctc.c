/* Cases for connectionist temporal classification, against every path or, if too many, every alignment. */
#include "tests/reference/trial.h"

typedef struct {
    int examples, steps, classes, most;
    double reach; /* of the logits */
    bool ragged, weighted, only_scores;
} CtcCase;

enum { MOST_PATHS = 50000 };

typedef struct {
    int64_t steps, classes, count;
    const double *labels;
    long double *chances; /* [steps, classes]: the softmax */
    long double *taken;   /* the same: the probability of the right paths that take a class at a step */
    long double total;
} Paths;

static void try_every_path(Trial *trial, Paths *paths)
{
    int64_t *path = NEW_ARRAY(&trial->region, int64_t, paths->steps + 1);
    while (path[paths->steps] == 0) {
        long double chance = 1;
        int64_t said = 0;
        FOR_EACH (t, paths->steps) {
            chance *= paths->chances[t * paths->classes + path[t]];
            if (path[t] == TOKEN_PAD || (t > 0 && path[t] == path[t - 1]))
                continue;
            chance *= said < paths->count && paths->labels[said] == (double)path[t];
            said++;
        }
        chance *= said == paths->count;
        paths->total += chance;
        FOR_EACH (t, paths->steps)
            paths->taken[t * paths->classes + path[t]] += chance;
        for (int64_t t = 0; ++path[t] == paths->classes && t < paths->steps; t++)
            path[t] = 0;
    }
}

/*
 * Sums the paths by how many labels they have said, and whether they are at a blank, from the first step or
 * from the last. With a long double's range it needs no logarithms. Returns [steps][count + 1][2].
 */
static long double *sweep(Trial *trial, const Paths *paths, bool reversed)
{
    const int64_t count = paths->count, row = 2 * (count + 1);
    long double *before = NEW_ARRAY(&trial->region, long double, (paths->steps + 1) * row),
                *sums = before + row;
    before[0] = 1;
    for (int64_t t = 0; t < paths->steps; t++, before += row) {
        const long double *chances = paths->chances + (reversed ? paths->steps - 1 - t : t) * paths->classes;
        FOR_EACH (said, count + 1) {
            before[row + 2 * said] = (before[2 * said] + before[2 * said + 1]) * chances[TOKEN_PAD];
            if (said == 0)
                continue;
            const int64_t at = reversed ? count - said : said - 1;
            const bool differs = said > 1 && paths->labels[at] != paths->labels[reversed ? at + 1 : at - 1];
            before[row + 2 * said + 1] =
                (before[2 * said + 1] + before[2 * said - 2] + differs * before[2 * said - 1]) *
                chances[(int64_t)paths->labels[at]];
        }
    }
    return sums;
}

static void try_every_alignment(Trial *trial, Paths *paths)
{
    const int64_t count = paths->count, row = 2 * (count + 1), last = paths->steps - 1;
    const long double *ahead = sweep(trial, paths, false), *back = sweep(trial, paths, true);
    paths->total = ahead[last * row + 2 * count] + ahead[last * row + 2 * count + 1];
    FOR_EACH (t, paths->steps)
        FOR_EACH (said, count + 1)
            FOR_EACH (at_label, said ? 2 : 1) {
                const int64_t place =
                    t * paths->classes + (at_label ? (int64_t)paths->labels[said - 1] : TOKEN_PAD);
                paths->taken[place] += ahead[t * row + 2 * said + at_label] / paths->chances[place] *
                                       back[(last - t) * row + 2 * (count - said + at_label) + at_label];
            }
}

static void expect_example(Trial *trial, const Ctc *op, int64_t e)
{
    const int64_t steps = op->mask.steps, classes = op->logits.columns;
    Paths paths = {(int64_t)get_or(trial, op->mask.lengths, e, 0, (double)steps),
                   classes,
                   0,
                   values_of(trial, tensor_rows(op->labels, e, 1), false),
                   NEW_ARRAY(&trial->region, long double, steps *classes),
                   NEW_ARRAY(&trial->region, long double, steps *classes)};
    while (paths.count < op->labels.columns && paths.labels[paths.count] != TOKEN_END &&
           paths.labels[paths.count] != TOKEN_PAD)
        paths.count++;
    FOR_EACH (t, paths.steps) {
        const double *logits = values_of(trial, tensor_rows(op->logits, e * steps + t, 1), false);
        const double total = log_sum_exp(logits, classes);
        FOR_EACH (c, classes)
            paths.chances[t * classes + c] = expl(logits[c] - total);
    }
    if (pow((double)classes, (double)paths.steps) <= MOST_PATHS)
        try_every_path(trial, &paths);
    else
        try_every_alignment(trial, &paths);
    FOR_EACH (column, 2)
        expect(trial, op->losses, e, column, paths.total == 0 ? 0 : (double)-logl(paths.total));
    if (isnan(paths.total))
        expect(trial, op->alarm, 0, 0, 1);
    const double scale = get_or(trial, op->scale, 0, 0, 0) * get_or(trial, op->row_weights, e, 0, 1);
    FOR_EACH (i, steps * classes)
        expect(trial, op->gradient, e * steps + i / classes, i % classes,
               paths.total == 0 ? 0 : scale * (double)(paths.chances[i] - paths.taken[i] / paths.total));
}

/* The first example has the most labels, and the others end early in either way, with junk after that. */
static Ctc ctc_for(Trial *trial, CtcCase is)
{
    const int64_t rows = (int64_t)is.examples * is.steps;
    Ctc op = {input_between(trial, ANY_FLOAT, rows, is.classes, -is.reach, is.reach),
              {is.ragged ? lengths_up_to(trial, is.examples, is.steps) : ABSENT, is.steps},
              input_between(trial, TYPE_I32, is.examples, is.most, RESERVED_TOKENS, is.classes - 1),
              output(trial, TYPE_F32, is.examples, 2),
              is.weighted ? input_between(trial, TYPE_F32, is.examples, 1, 0, 2) : ABSENT,
              is.only_scores ? ABSENT : output(trial, ANY_FLOAT, rows, is.classes),
              is.only_scores ? ABSENT : scalar(trial, 0.75),
              is.weighted ? ABSENT : scalar(trial, 0)};
    spoil_padding(trial, op.logits, op.mask, NAN);
    for (int64_t e = 1; e < is.examples; e++)
        set(trial, op.labels, e, (int64_t)draw_between(trial, 0, is.most), e % 2 ? TOKEN_END : TOKEN_PAD);
    return op;
}

static void check_ctc(Trial *trial, Ctc op)
{
    FOR_EACH (e, op.labels.rows)
        expect_example(trial, &op, e);
    check(trial, (Op){.kind = OP_CTC, .ctc = op}, "%d steps, %d classes", (int)op.mask.steps,
          (int)op.logits.columns);
}

void ctc_cases(Trial *trial)
{
    static const CtcCase cases[] = {
        {1, 1, 5, 1, 2},
        {12, 6, 6, 4, 2, .ragged = true},
        {8, 5, 5, 4, 3, .weighted = true}, /* one class of label, so they all repeat */
        {6, 4, 9, 6, 40, .ragged = true, .only_scores = true},
        {5, 40, 300, 12, 4, .ragged = true, .weighted = true},
        {3, 30, 7, 9, 60},
        {2, 700, 8, 150, 3}, /* far below the least double */
    };
    FOR_EACH (i, COUNT_OF(cases))
        check_ctc(trial, ctc_for(trial, cases[i]));

    Ctc op = ctc_for(trial, (CtcCase){2, 4, 6, 2, 2});
    set(trial, op.labels, 0, 1, 6); /* no class */
    check_ctc(trial, op);
    op = ctc_for(trial, (CtcCase){2, 4, 6, 2, 2, .only_scores = true});
    set(trial, op.logits, 2, TOKEN_UNKNOWN, NAN);
    check_ctc(trial, op);
}
