/* Cases for the piecewise-linear embedding, against its definition as a sum over every bin. */
#include <math.h>

#include "tests/reference/trial.h"

/* Every third bin has no width, some values lie on an edge, and some outside all of them. */
static Piecewise operands_for(Trial *trial, int rows, int columns, int bins)
{
    Piecewise op = {.in = input(trial, TYPE_F32, rows, columns),
                    .edges = input(trial, TYPE_F32, columns, bins + 1),
                    .centres = input_between(trial, TYPE_F32, columns, bins, 0, 1)};
    FOR_EACH (c, columns) {
        double edge = -1.5;
        FOR_EACH (b, bins + 1) {
            set(trial, op.edges, c, b, edge);
            edge += b % 3 == 2 ? 0 : draw_between(trial, 1, 7) / bins;
        }
        for (int64_t r = 1; r < rows; r += 4)
            set(trial, op.in, r, c, get(trial, op.edges, c, r / 4 % (bins + 1)));
    }
    return op;
}

static double centred_fill(const Trial *trial, const Piecewise *op, int64_t row, int64_t column, int64_t bin)
{
    const double x = get(trial, op->in, row, column);
    const double low = get(trial, op->edges, column, bin), high = get(trial, op->edges, column, bin + 1);
    return (x <= low ? 0 : x >= high ? 1 : (x - low) / (high - low)) - get(trial, op->centres, column, bin);
}

static void forward_case(Trial *trial, int rows, int columns, int bins, int units)
{
    Piecewise op = operands_for(trial, rows, columns, bins);
    op.kernel = input(trial, TYPE_F32 | DENSE, (int64_t)columns * bins, units);
    op.slopes = input(trial, TYPE_F32, columns, units);
    op.out = output(trial, ANY_FLOAT, rows, (int64_t)columns * units);
    FOR_EACH (r, rows)
        FOR_EACH (i, op.out.columns) {
            const int64_t c = i / units, u = i % units;
            double sum = get(trial, op.in, r, c) * get(trial, op.slopes, c, u);
            FOR_EACH (b, bins)
                sum += centred_fill(trial, &op, r, c, b) * get(trial, op.kernel, c * bins + b, u);
            expect(trial, op.out, r, i, sum);
        }
    check(trial, (Op){.kind = OP_PIECEWISE, .piecewise = op}, "%d bins", bins);
}

static void gradient_case(Trial *trial, int rows, int columns, int bins, int units, bool accumulate)
{
    Piecewise op = operands_for(trial, rows, columns, bins);
    op.kernel = (accumulate ? input : output)(trial, TYPE_F32 | DENSE, (int64_t)columns * bins, units);
    op.slopes = (accumulate ? input : output)(trial, TYPE_F32, columns, units);
    op.out = input(trial, ANY_FLOAT, rows, (int64_t)columns * units);
    op.accumulate = accumulate;
    FOR_EACH (i, op.out.columns) {
        const int64_t c = i / units, u = i % units;
        FOR_EACH (b, bins + 1) {
            double sum = 0;
            FOR_EACH (r, rows)
                sum += get(trial, op.out, r, i) *
                       (b < bins ? centred_fill(trial, &op, r, c, b) : get(trial, op.in, r, c));
            expect_sum(trial, b < bins ? op.kernel : op.slopes, b < bins ? c * bins + b : c, u, sum,
                       accumulate);
        }
    }
    check(trial, (Op){.kind = OP_PIECEWISE_GRADIENT, .piecewise = op}, "%d bins", bins);
}

void piecewise_cases(Trial *trial)
{
    static const int cases[][4] = {
        {1, 1, 1, 1}, {9, 3, 2, 4}, {40, 2, 13, 5}, {16, 2, 32, 8}, {530, 5, 3, 8}};
    FOR_EACH (i, COUNT_OF(cases)) {
        forward_case(trial, cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
        gradient_case(trial, cases[i][0], cases[i][1], cases[i][2], cases[i][3], i % 2);
    }
}
