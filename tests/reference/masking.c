/* Cases for finding masked steps, and the rows that remain without them. */
#include "tests/reference/trial.h"

enum { RAGGED = 1, FLAGGED = 2, REVERSE = 4, HOLDS = 8, WEIGHED = 16, ALL_OPTIONS = 32 };

static void mark_case(Trial *trial, int examples, int steps, int columns, bool ragged)
{
    const Mark op = {input(trial, ANY_FLOAT, (int64_t)examples * steps, columns),
                     output(trial, TYPE_F32, (int64_t)examples * steps, 1), ragged ? -1 : 0,
                     ragged ? (Mask){lengths_up_to(trial, examples, steps), steps} : (Mask){.steps = 0}};
    FOR_EACH (r, op.in.rows) {
        const int64_t odd_one = (int64_t)draw_between(trial, 0, 2 * columns); /* half lie past the row */
        FOR_EACH (c, columns)
            set(trial, op.in, r, c, c == odd_one ? 0.25 : op.value);
        expect(trial, op.flags, r, 0, odd_one < columns && row_is_real(trial, op.mask, r));
    }
    check(trial, (Op){.kind = OP_MARK, .mark = op}, "%d columns", columns);
}

static bool is_kept(const Trial *trial, const Sift *op, int64_t row)
{
    return row_is_real(trial, op->mask, row) && get_or(trial, op->flags, row, 0, 1) != 0;
}

static void expect_example(Trial *trial, const Sift *op, int64_t example)
{
    const int64_t steps = op->mask.steps, first = example * steps;
    int64_t count = 0;
    FOR_EACH (step, steps)
        expect(trial, op->places, first + step, 0, -1);
    FOR_EACH (step, steps) {
        int64_t rank = 0; /* the kept steps up to this one */
        FOR_EACH (other, steps)
            rank += (op->reverse ? other >= step : other <= step) && is_kept(trial, op, first + other);
        const bool kept = is_kept(trial, op, first + step);
        expect(trial, op->indices, first + step, 0,
               rank > 0 && (kept || op->holds) ? (double)(first + rank - 1) : -1);
        if (kept)
            expect(trial, op->places, first + rank - 1, 0, (double)(first + step));
        count += kept;
    }
    expect(trial, op->counts, example, 0, (double)count);
}

static void sift_case(Trial *trial, int examples, int steps, int options)
{
    const int64_t rows = (int64_t)examples * steps;
    const Sift op = {
        .flags = options & FLAGGED ? input(trial, TYPE_F32, rows, 1) : ABSENT,
        .mask = {options & RAGGED ? lengths_up_to(trial, examples, steps) : ABSENT, steps},
        .places = output(trial, TYPE_I32, rows, 1),
        .indices = output(trial, TYPE_I32, rows, 1),
        .counts = output(trial, TYPE_I32, examples, 1),
        .weights = options & WEIGHED ? output(trial, TYPE_F32, rows, 1) : ABSENT,
        .reverse = options & REVERSE,
        .holds = options & HOLDS,
    };
    FOR_EACH (r, op.flags.rows)
        set(trial, op.flags, r, 0, get(trial, op.flags, r, 0) > 0);
    double real = 0, kept = 0;
    FOR_EACH (r, rows) {
        real += row_is_real(trial, op.mask, r);
        kept += is_kept(trial, &op, r);
    }
    FOR_EACH (r, rows)
        expect(trial, op.weights, r, 0, is_kept(trial, &op, r) ? real / kept : 0);
    FOR_EACH (example, examples)
        expect_example(trial, &op, example);
    check(trial, (Op){.kind = OP_SIFT, .sift = op}, "options %d", options);
}

void masking_cases(Trial *trial)
{
    FOR_EACH (ragged, 2) {
        mark_case(trial, 5, 7, 1, ragged);
        mark_case(trial, 4, 3, 37, ragged);
        mark_case(trial, 3, 2, 600, ragged);
    }
    FOR_EACH (options, ALL_OPTIONS)
        sift_case(trial, 6, 5, (int)options);
    sift_case(trial, 1, 1, FLAGGED | WEIGHED);
    sift_case(trial, 40, 33, RAGGED | FLAGGED | HOLDS | WEIGHED);
    sift_case(trial, 600, 2, FLAGGED | WEIGHED);
}
