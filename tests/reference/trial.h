/*
 * What a case is written with. It makes operands, says what each element must become, and calls `check`.
 * Every element that it says nothing of, guard bands and the gaps between rows too, must keep its bytes.
 */
#pragma once

#include "engine/base/memory.h"
#include "tests/reference/op_table.h"

#define FOR_EACH(index, count) for (int64_t index = 0; (index) < (count); (index)++)

typedef enum { MUST_STAY, MUST_BE_NEAR, MUST_EQUAL, MUST_BE_FINITE, MAY_BE_JUNK } Demand;

typedef struct {
    double before, after;
    Demand demand;
} Element;

/* The memory behind one operand. Tensors name it by `buffer`, as they do for the planner. */
typedef struct {
    ElementType type;
    int64_t count;
    Element *elements;
} Buffer;

typedef struct {
    const Subject *subjects;
    int subject_count;
    Tally *tally;
    Precision precision;
    bool rounds_factors; /* tensors are F32, and every float product rounds both of its factors to bf16 */
    bool awkward;        /* views are strided and unaligned, and in bf16 their types are mixed */
    bool packed;         /* the next check is of a product whose `b` first goes through an OP_PACK */
    uint64_t random;
    Region region; /* emptied by each check */
    LIST(Buffer) buffers;
} Trial;

/*
 * An operand's form: an ElementType or ANY_FLOAT, perhaps with DENSE where the contract wants it contiguous.
 */
enum { ANY_FLOAT = 8, DENSE = 16 };

#define ABSENT ((Tensor){0})

Tensor output(Trial *trial, int form, int64_t rows, int64_t columns); /* full of NaN, or of a junk integer */
Tensor input(Trial *trial, int form, int64_t rows, int64_t columns);  /* between -2 and 2 */
Tensor input_between(Trial *trial, int form, int64_t rows, int64_t columns, double low, double high);
Tensor scalar(Trial *trial, double value);
Tensor step_state(Trial *trial, StepState state);
Tensor lengths_up_to(Trial *trial, int64_t examples, int64_t steps); /* the first full, the second 0 */

double draw_between(Trial *trial, double low, double high);
Element *element_at(const Trial *trial, Tensor tensor, int64_t row, int64_t column);

/* Values before the op. `set` rounds to the tensor's type. */
void set(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value);
double get(const Trial *trial, Tensor tensor, int64_t row, int64_t column);
double get_or(const Trial *trial, Tensor tensor, int64_t row, int64_t column, double if_absent);
double *values_of(Trial *trial, Tensor tensor, bool transposed); /* a contiguous copy */

bool row_is_real(const Trial *trial, Mask mask, int64_t row);
void spoil_padding(Trial *trial, Tensor tensor, Mask mask, double junk);

/* Values after the op. These ignore an absent tensor. */
void expect(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value);
void expect_sum(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value, bool accumulate);
void expect_only(Trial *trial, Tensor tensor, int64_t row, int64_t column, Demand demand);

/* Runs the op on every subject, judges the results, and forgets the operands. */
void check(Trial *trial, Op op, const char *format, ...) PRINTF_LIKE(3);

/* Every activation but softmax, and their mathematics from the C library. */
enum { SCALAR_ACTIVATIONS = ACTIVATION_COUNT - 1 };
Activation activation_number(int64_t number);
double true_activation(Activation activation, double x);
double true_slope(Activation activation, double x);
double true_slope_at_output(Activation activation, double y);
double log_sum_exp(const double *values, int64_t count);

/* A draw from a fixed state, and the key that it gives a row. */
Draw draw_for(Trial *trial, int rows, int steps, bool placed);
uint64_t key_of(const Trial *trial, Draw draw, int64_t row);

double dot(const double *a, const double *b, int64_t count);
void add_multiple(double *sums, double factor, const double *values, int64_t count);

/* A window that covers `in` as Keras's `same` or `valid` would. */
Axis axis_over(int64_t in, int64_t size, int64_t stride, int64_t dilation, bool same);
int64_t tap_source(Window window, int64_t out_row, int64_t tap); /* the input's row, or -1 outside */

/* Turns values into their levels less the zero point, if there is a quantization. */
void quantize_values(double *values, int64_t count, Quantization quantization);
void round_factors(const Trial *trial, double *values, int64_t count); /* if the trial says so */
Quantization quantization_for(Trial *trial, int64_t outputs, int64_t depth);

void elementwise_cases(Trial *trial);
void piecewise_cases(Trial *trial);
void activation_cases(Trial *trial);
void random_cases(Trial *trial);
void product_cases(Trial *trial);
void convolution_cases(Trial *trial);
void pool_cases(Trial *trial);
void norm_cases(Trial *trial);
void cell_cases(Trial *trial);
void masking_cases(Trial *trial); /* among those of the cells */
void attention_cases(Trial *trial);
void head_cases(Trial *trial);
void training_cases(Trial *trial);
void dice_cases(Trial *trial);
void ctc_cases(Trial *trial);
void resample_cases(Trial *trial);
