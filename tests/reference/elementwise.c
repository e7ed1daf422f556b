/* Cases for the ops that only move, convert or combine elements. */
#include "tests/reference/trial.h"

static const int sizes[][2] = {{1, 1}, {6, 7}, {12, 64}, {900, 3}, {3, 5003}, {261, 132}};

static void fill_case(Trial *trial, int rows, int columns, int form, float value)
{
    Fill fill = {output(trial, form, rows, columns), value};
    FOR_EACH (r, rows)
        FOR_EACH (c, columns)
            expect(trial, fill.out, r, c, value);
    check(trial, (Op){.kind = OP_FILL, .fill = fill}, "with %g", value);
}

enum { COPY_SCALED = 1, COPY_ADDS = 2, COPY_MASKED = 4, COPY_IN_PLACE = 8, COPY_INTEGERS = 16 };

static void copy_case(Trial *trial, int rows, int columns, int options)
{
    bool integers = options & COPY_INTEGERS;
    int form = integers ? TYPE_I32 : ANY_FLOAT;
    double reach = integers ? 2e9 : 2;
    Copy copy = {.in = input_between(trial, form, rows, columns, -reach, reach),
                 .scale = options & COPY_SCALED ? -0.7f : 1,
                 .accumulate = options & COPY_ADDS};
    copy.out =
        options & COPY_IN_PLACE ? copy.in : (copy.accumulate ? input : output)(trial, form, rows, columns);
    if (options & COPY_MASKED && rows % 3 == 0) {
        copy.mask = (Mask){lengths_up_to(trial, 3, rows / 3), rows / 3};
        spoil_padding(trial, copy.in, copy.mask, integers ? 9 : NAN);
    }
    FOR_EACH (r, rows)
        FOR_EACH (c, columns) {
            double value = row_is_real(trial, copy.mask, r) ? copy.scale * get(trial, copy.in, r, c) : 0;
            expect_sum(trial, copy.out, r, c, value, copy.accumulate);
        }
    check(trial, (Op){.kind = OP_COPY, .copy = copy}, "options %d", options);
}

static void convert_case(Trial *trial, int rows, int columns, int from, int to, int channels)
{
    Convert convert = {input_between(trial, from, rows, columns, from == TYPE_U8 ? 0 : -300, 255),
                       output(trial, to, rows, columns),
                       {channels, {1 / 255.0f, 0.02f, -0.01f, 0.005f}, {-0.5f, 0.25f, 1, 0}}};
    FOR_EACH (r, rows)
        FOR_EACH (c, columns) {
            double value = get(trial, convert.in, r, c);
            if (channels)
                value = value * convert.scaling.scale[c % channels] + convert.scaling.shift[c % channels];
            expect(trial, convert.out, r, c, to == TYPE_I32 ? trunc(value) : value);
        }
    check(trial, (Op){.kind = OP_CONVERT, .convert = convert}, "form %d to %d, %d channels", from, to,
          channels);
}

static void scale_vectors_case(Trial *trial, int rows, int vectors, int64_t units, bool in_place)
{
    ScaleVectors scale = {input(trial, ANY_FLOAT, rows, vectors * units),
                          input(trial, ANY_FLOAT, rows, vectors)};
    scale.out = in_place ? scale.in : output(trial, ANY_FLOAT, rows, vectors * units);
    FOR_EACH (r, rows)
        FOR_EACH (c, scale.in.columns)
            expect(trial, scale.out, r, c,
                   get(trial, scale.in, r, c) * get(trial, scale.factors, r, c / units));
    check(trial, (Op){.kind = OP_SCALE_VECTORS, .scale_vectors = scale}, "%d vectors, in place %d", vectors,
          in_place);
}

static void scale_vectors_gradient_case(Trial *trial, int rows, int vectors, int64_t units)
{
    ScaleVectors scale = {input(trial, ANY_FLOAT, rows, vectors * units),
                          output(trial, ANY_FLOAT, rows, vectors),
                          input(trial, ANY_FLOAT, rows, vectors * units)};
    FOR_EACH (r, rows)
        FOR_EACH (v, vectors) {
            double sum = 0;
            for (int64_t c = v * units; c < (v + 1) * units; c++)
                sum += get(trial, scale.in, r, c) * get(trial, scale.out, r, c);
            expect(trial, scale.factors, r, v, sum);
        }
    check(trial, (Op){.kind = OP_SCALE_VECTORS_GRADIENT, .scale_vectors = scale}, "%d vectors", vectors);
}

static void combine_case(Trial *trial, int rows, int columns, bool multiply, int overwritten)
{
    Combine combine = {input(trial, ANY_FLOAT, rows, columns), input(trial, ANY_FLOAT, rows, columns),
                       .multiply = multiply};
    combine.out = overwritten == 1   ? combine.a
                  : overwritten == 2 ? combine.b
                                     : output(trial, ANY_FLOAT, rows, columns);
    FOR_EACH (r, rows)
        FOR_EACH (c, columns) {
            double a = get(trial, combine.a, r, c), b = get(trial, combine.b, r, c);
            expect(trial, combine.out, r, c, multiply ? a * b : a + b);
        }
    check(trial, (Op){.kind = OP_COMBINE, .combine = combine}, "multiply %d, over input %d", multiply,
          overwritten);
}

static void permute_case(Trial *trial, Permute permute)
{
    int last = permute.rank - 1;
    int64_t count = 1, in_columns = permute.sizes[last], out_columns = permute.sizes[permute.order[last]];
    FOR_EACH (axis, permute.rank)
        count *= permute.sizes[axis];
    permute.in = input(trial, ANY_FLOAT | DENSE, count / in_columns, in_columns);
    permute.out = output(trial, ANY_FLOAT | DENSE, count / out_columns, out_columns);
    FOR_EACH (from, count) {
        int64_t place[MAX_RANK + 1], rest = from, to = 0;
        for (int axis = last; axis >= 0; rest /= permute.sizes[axis--])
            place[axis] = rest % permute.sizes[axis];
        FOR_EACH (axis, permute.rank)
            to = to * permute.sizes[permute.order[axis]] + place[permute.order[axis]];
        expect(trial, permute.out, to / out_columns, to % out_columns,
               get(trial, permute.in, from / in_columns, from % in_columns));
    }
    check(trial, (Op){.kind = OP_PERMUTE, .permute = permute}, "rank %d", permute.rank);
}

static void gather_case(Trial *trial, int rows, int columns, int entries, int form)
{
    Lookup lookup = {input_between(trial, form, entries, columns, 0, form == TYPE_I32 ? 2e9 : 127),
                     output(trial, form, rows, columns),
                     input_between(trial, TYPE_I32, rows, 1, rows > 1 ? -2 : 0, rows > 1 ? entries + 1 : 0)};
    FOR_EACH (r, rows) {
        int64_t index = (int64_t)get(trial, lookup.indices, r, 0);
        FOR_EACH (c, columns)
            expect(trial, lookup.rows, r, c,
                   index >= 0 && index < entries ? get(trial, lookup.table, index, c) : 0);
    }
    check(trial, (Op){.kind = OP_GATHER, .lookup = lookup}, "form %d, %d entries", form, entries);
}

static void scatter_case(Trial *trial, int rows, int columns, int entries)
{
    Lookup lookup = {input(trial, TYPE_F32, entries, columns), input(trial, ANY_FLOAT, rows, columns),
                     input_between(trial, TYPE_I32, rows, 1, rows > 1 ? -2 : 0, rows > 1 ? entries + 1 : 0)};
    double *sums = values_of(trial, lookup.table, false);
    FOR_EACH (r, rows) {
        int64_t index = (int64_t)get(trial, lookup.indices, r, 0);
        if (index >= 0 && index < entries)
            FOR_EACH (c, columns)
                expect(trial, lookup.table, index, c,
                       sums[index * columns + c] += get(trial, lookup.rows, r, c));
    }
    check(trial, (Op){.kind = OP_SCATTER, .lookup = lookup}, "%d entries", entries);
}

static void cases_of_size(Trial *trial, int rows, int columns)
{
    static const int copies[] = {0,
                                 COPY_SCALED | COPY_ADDS,
                                 COPY_MASKED | COPY_IN_PLACE,
                                 COPY_INTEGERS,
                                 COPY_SCALED | COPY_ADDS | COPY_MASKED,
                                 COPY_INTEGERS | COPY_MASKED};
    fill_case(trial, rows, columns, ANY_FLOAT, rows % 2 ? 0 : -1.5f);
    FOR_EACH (i, COUNT_OF(copies))
        copy_case(trial, rows, columns, copies[i]);
    convert_case(trial, rows, columns, TYPE_U8, ANY_FLOAT, columns % 3 ? 1 : 3);
    combine_case(trial, rows, columns, rows % 2, columns % 3);
    gather_case(trial, rows, columns, 11, ANY_FLOAT);
    scatter_case(trial, rows, columns, 11);
}

static void repeated_row_case(Trial *trial, int rows, int columns, bool copies)
{
    const Tensor row = input(trial, TYPE_F32, 1, columns), out = output(trial, ANY_FLOAT, rows, columns);
    const Tensor other = copies ? ABSENT : input(trial, ANY_FLOAT, rows, columns);
    FOR_EACH (r, rows)
        FOR_EACH (c, columns)
            expect(trial, out, r, c, get(trial, row, 0, c) + get_or(trial, other, r, c, 0));
    if (copies)
        check(trial, (Op){.kind = OP_COPY, .copy = {tensor_repeated(row, rows), out, 1}}, "of one row");
    else
        check(trial, (Op){.kind = OP_COMBINE, .combine = {other, tensor_repeated(row, rows), out}},
              "with one row");
}

/* The angle is a product of two floats, as in Keras and PyTorch. */
static void sinusoids_case(Trial *trial, int rows, int columns, int first)
{
    const Sinusoids waves = {output(trial, TYPE_F32, rows, columns),
                             first ? input(trial, TYPE_I32, 1, 1) : ABSENT};
    if (first)
        set(trial, waves.first, 0, 0, first);
    FOR_EACH (r, rows)
        for (int c = 0; c < columns; c += 2) {
            const double angle = (float)(first + r) * (float)(1 / pow(1e4, (double)c / columns));
            expect(trial, waves.out, r, c, sin(angle));
            if (c + 1 < columns)
                expect(trial, waves.out, r, c + 1, cos(angle));
        }
    check(trial, (Op){.kind = OP_SINUSOIDS, .sinusoids = waves}, "from %d", first);
}

void elementwise_cases(Trial *trial)
{
    FOR_EACH (i, COUNT_OF(sizes))
        cases_of_size(trial, sizes[i][0], sizes[i][1]);
    fill_case(trial, 9, 5, TYPE_I32, -3);
    fill_case(trial, 4, 8, TYPE_F32, -INFINITY);
    FOR_EACH (i, 6)
        combine_case(trial, 5, 20, i % 2, (int)i / 2);
    static const int shapes[][3] = {{1, 1, 1}, {7, 5, 3}, {9, 19, 4}, {130, 35, 8}};
    FOR_EACH (i, COUNT_OF(shapes)) {
        scale_vectors_case(trial, shapes[i][0], shapes[i][1], shapes[i][2], i % 2);
        scale_vectors_gradient_case(trial, shapes[i][0], shapes[i][1], shapes[i][2]);
    }
    for (int channels = 0; channels <= MAX_CHANNEL_SCALES; channels++) {
        convert_case(trial, 7, 36, TYPE_U8, ANY_FLOAT, channels);
        convert_case(trial, 7, 36, TYPE_I32, ANY_FLOAT, channels);
        convert_case(trial, 7, 36, ANY_FLOAT, ANY_FLOAT, channels);
    }
    convert_case(trial, 7, 9, TYPE_U8, TYPE_I32, 0);
    convert_case(trial, 7, 9, TYPE_I32, TYPE_I32, 0);
    convert_case(trial, 7, 9, ANY_FLOAT, TYPE_I32, 0);
    permute_case(trial, (Permute){.rank = 2, .sizes = {5, 7}, .order = {0, 1}});
    permute_case(trial, (Permute){.rank = 3, .sizes = {3, 70, 131}, .order = {0, 2, 1}});
    permute_case(trial, (Permute){.rank = 3, .sizes = {6, 5, 16}, .order = {1, 0, 2}});
    permute_case(trial, (Permute){.rank = 4, .sizes = {2, 3, 5, 7}, .order = {0, 3, 1, 2}});
    permute_case(
        trial,
        (Permute){.rank = 9, .sizes = {2, 1, 3, 2, 2, 1, 3, 2, 2}, .order = {0, 8, 2, 7, 1, 5, 3, 6, 4}});
    gather_case(trial, 13, 48, 7, TYPE_U8);
    gather_case(trial, 13, 5, 7, TYPE_U8);
    gather_case(trial, 13, 5, 7, TYPE_I8);
    gather_case(trial, 40, 1, 30, TYPE_I32);
    scatter_case(trial, 70, 33, 500);
    FOR_EACH (copies, 2) {
        repeated_row_case(trial, 5, 7, copies);
        repeated_row_case(trial, 33, 1200, copies);
    }
    sinusoids_case(trial, 1, 1, 0);
    sinusoids_case(trial, 300, 64, 0);
    sinusoids_case(trial, 3, 7, 16380);
}
