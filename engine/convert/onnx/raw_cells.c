/* Reads a graph's raw columns as a table reads its cells: it trims text, finds the gaps, and runs formulas.
 */
#include <ctype.h>
#include <math.h>

#include "engine/convert/onnx/raw.h"

/* Cast fails the whole batch on anything else, and on a number beyond a double's range. */
#define PLAIN_NUMBER "[+-]?(\\d{1,99}(\\.\\d{0,99})?|\\.\\d{1,99})([eE][+-]?0{0,2}\\d\\d?)?"

/* Blanks that `predict` takes off or makes plain, and that are left after trim. */
#define STRAY_BLANKS "(?s)\\t.*|.*\\t|.*\\x{a0}.*"

void raw_refuse_rows(RawGraph *raw, const char *rows)
{
    raw->unusable = raw->unusable ? NODE(raw->graph, "Or", raw->unusable, rows) : rows;
}

const char *raw_matches(OnnxGraph *graph, const char *text, const char *pattern)
{
    const char *out = NODE(graph, "RegexFullMatch", text);
    onnx_set_text(graph, "pattern", pattern);
    return out;
}

/*
 * [batch, some], with `padding` more that are empty: the split alone is only as wide as its longest row. With
 * no separator it cuts at spaces, and drops those at the ends.
 */
static const char *split(OnnxGraph *g, const char *text, const char *separator, int64_t most_cuts,
                         int64_t padding)
{
    const char *pieces = NODE(g, "StringSplit", text);
    onnx_next_output(g);
    if (separator)
        onnx_set_text(g, "delimiter", separator);
    if (most_cuts >= 0)
        onnx_set_integer(g, "maxsplit", most_cuts);
    const char *blanks = NODE(g, "Expand", onnx_texts(g, "", padding), NODE(g, "Shape", text));
    return onnx_concat(g, NODE(g, "Flatten", pieces), blanks, 1);
}

const char *raw_words(OnnxGraph *graph, const char *text)
{
    return split(graph, text, NULL, -1, 1);
}

const char *raw_blank_out(OnnxGraph *g, const char *text, const char *separator)
{
    const char *pieces = split(g, text, separator, MOST_SEPARATORS, MOST_SEPARATORS + 1);
    const char *space = onnx_texts(g, " ", 1), *joined = onnx_gather(g, pieces, INTEGERS(g, 0), 1);
    for (int64_t i = 1; i <= MOST_SEPARATORS; i++)
        joined = NODE(g, "StringConcat", NODE(g, "StringConcat", joined, space),
                      onnx_gather(g, pieces, INTEGERS(g, i), 1));
    return joined;
}

static const char *trim(OnnxGraph *g, const char *text)
{
    return onnx_gather(g, split(g, raw_blank_out(g, text, "\u00a0"), NULL, 0, 1), INTEGERS(g, 0), 1);
}

/* Empty text or any of the words. Only ASCII letters match in either case, as for strncasecmp. */
static const char *gap_pattern(Region *region, TextList words)
{
    Text pattern = {0};
    for (int64_t i = 0; i < words.count; i++) {
        text_append(&pattern, "|");
        for (const uint8_t *at = (const uint8_t *)words.items[i]; *at; at++) {
            if (*at >= 0x80)
                text_append_bytes(&pattern, (const char *)at, 1);
            else if (isalpha(*at))
                text_format(&pattern, "[%c%c]", tolower(*at), toupper(*at));
            else
                text_format(&pattern, "\\x%02x", *at);
        }
    }
    const char *written = region_format(region, "(%s)", text_string(&pattern));
    text_free(&pattern);
    return written;
}

static const char *or_gap_values(OnnxGraph *g, const char *gap, const char *number, NumberList values)
{
    for (int64_t i = 0; i < values.count; i++)
        gap = NODE(g, "Or", gap, with_double(g, "Equal", number, values.items[i]));
    return gap;
}

static Reading read_number(RawGraph *raw, const RawCell *cell)
{
    OnnxGraph *g = raw->graph;
    const char *number = raw->ports.items[cell->column];
    const char *gap = or_gap_values(g, NODE(g, "IsNaN", number), number, cell->gap_values);
    raw_refuse_rows(raw, NODE(g, "And", NODE(g, "IsInf", number), NODE(g, "Not", gap)));
    return (Reading){gap, .number = number};
}

/* The number is NaN for text that spells none, and for a code such as 007. */
static Reading read_text(RawGraph *raw, const RawCell *cell, bool needs_number)
{
    OnnxGraph *g = raw->graph;
    const char *text = trim(g, raw->ports.items[cell->column]);
    const char *gap = raw_matches(g, text, gap_pattern(&g->region, cell->gap_words));
    raw_refuse_rows(raw, raw_matches(g, text, STRAY_BLANKS));
    if (!needs_number && cell->gap_values.count == 0)
        return (Reading){gap, text};
    const char *numeral = NODE(g, "Where", raw_matches(g, text, PLAIN_NUMBER), text, onnx_texts(g, "NaN", 1));
    const char *number = onnx_cast(g, numeral, ONNX_DOUBLE);
    return (Reading){or_gap_values(g, gap, number, cell->gap_values), text,
                     NODE(g, "Where", raw_matches(g, text, "0\\d.*"), onnx_double(g, NAN), number)};
}

static const char *operator_of(char operation)
{
    static const char *const operators[] = {
        ['+'] = "Add",           ['-'] = "Sub",           ['*'] = "Mul",
        ['/'] = "Div",           [TAKE_LEAST] = "Min",    [TAKE_GREATEST] = "Max",
        [TAKE_NEGATIVE] = "Neg", [TAKE_ABSOLUTE] = "Abs", [TAKE_LOGARITHM] = "Log"};
    return operators[(int)operation];
}

/* Runtimes differ on what Min and Max make of NaN, so gaps are followed apart from the values. */
static Reading run_formula(RawGraph *raw, const ColumnTransform *transform)
{
    OnnxGraph *g = raw->graph;
    const FormulaSteps steps = transform->formula;
    const char **top = NEW_ARRAY(&g->region, const char *, steps.count + 1), *gap = NULL;
    for (const FormulaStep *step = steps.items; step < steps.items + steps.count; step++) {
        const char *lost = NULL;
        if (step->operation == PUSH_CONSTANT) {
            *++top = onnx_double(g, step->value);
            continue;
        }
        if (step->operation == PUSH_OPERAND) {
            const Reading operand = read_number(raw, &transform->cells.items[(int64_t)step->value]);
            *++top = operand.number;
            lost = operand.gap;
        } else {
            const bool unary = step->operation == TAKE_NEGATIVE || step->operation == TAKE_ABSOLUTE ||
                               step->operation == TAKE_LOGARITHM;
            top -= !unary;
            *top = NODE(g, operator_of(step->operation), top[0], unary ? NULL : top[1]);
            lost = NODE(g, "Or", NODE(g, "IsNaN", *top), NODE(g, "IsInf", *top));
        }
        gap = gap ? NODE(g, "Or", gap, lost) : lost;
    }
    return (Reading){gap, .number = NODE(g, "Where", gap, onnx_double(g, NAN), *top)};
}

/* Another member may have a class that is a number where this one has none. */
static bool needs_number(const Transforms *transforms, int64_t reading)
{
    for (int64_t m = 0; m < transforms->members.count; m++) {
        const ColumnTransforms member = transforms->members.items[m];
        for (const ColumnTransform *other = member.items; other < member.items + member.count; other++)
            if (other->reading == reading && other->kind == TRANSFORM_CLASSES &&
                other->classes.numbers.count > 0)
                return true;
    }
    return false;
}

Reading raw_read_cells(RawGraph *raw, const ColumnTransform *transform)
{
    Reading *reading = &raw->readings[transform->reading];
    const RawCell *cell = transform->cells.items;
    if (reading->gap)
        return *reading;
    if (transform->formula.count > 0)
        *reading = run_formula(raw, transform);
    else if (raw->transforms->columns.items[cell->column].is_text)
        *reading = read_text(raw, cell, needs_number(raw->transforms, transform->reading));
    else
        *reading = read_number(raw, cell);
    if (transform->kind == TRANSFORM_DATE)
        raw_read_date(raw, &transform->date, reading);
    return *reading;
}
