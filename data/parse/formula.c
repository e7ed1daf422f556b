/* Parses formulas by recursive descent, and runs them on a stack. */
#include "data/parse/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "data/parse/numeral.h"

typedef struct {
    Region *region;
    const char *at;
    Formula *formula;
    Error *error;
} Parser;

static bool parse_sum(Parser *parser);

static char peek(Parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

static bool take(Parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static bool fail_expecting(Parser *parser, const char *expected)
{
    if (!peek(parser))
        return fail(parser->error, STATUS_USAGE, "the formula ends where %s should follow", expected);
    return fail(parser->error, STATUS_USAGE,
                "the formula has '%s' where %s should be; put backticks around a name with spaces or signs",
                slice_excerpt(slice_of(parser->at)).text, expected);
}

static bool expect(Parser *parser, char wanted)
{
    return take(parser, wanted) || fail_expecting(parser, (char[]){'\'', wanted, '\'', 0});
}

static bool emit(Parser *parser, char operation, double value)
{
    APPEND(parser->region, parser->formula->steps, (FormulaStep){operation, value});
    return true;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (uint8_t)c >= 0x80;
}

static const char *parse_name(Parser *parser)
{
    bool quoted = take(parser, '`');
    const char *start = parser->at;
    while (quoted ? *parser->at && *parser->at != '`' : is_in_name(*parser->at))
        parser->at++;
    const char *name = region_format(parser->region, "%.*s", (int)(parser->at - start), start);
    if (!*name)
        fail_expecting(parser, "a column or a number");
    return *name && (!quoted || expect(parser, '`')) ? name : NULL;
}

static bool emit_operand(Parser *parser, const char *column, bool series_max)
{
    if (!column)
        return false;
    APPEND(parser->region, parser->formula->operands, (FormulaOperand){column, series_max});
    return emit(parser, PUSH_OPERAND, (double)(parser->formula->operands.count - 1));
}

static bool parse_call(Parser *parser, const char *name)
{
    if (text_equal(name, "series_max"))
        return emit_operand(parser, parse_name(parser), true) && expect(parser, ')');
    if (text_equal(name, "log") || text_equal(name, "abs"))
        return parse_sum(parser) && expect(parser, ')') &&
               emit(parser, *name == 'l' ? TAKE_LOGARITHM : TAKE_ABSOLUTE, 0);
    if (!text_equal(name, "min") && !text_equal(name, "max"))
        return fail(
            parser->error, STATUS_USAGE,
            "the formula calls '%.100s', but there are only min, max, log, abs and series_max; put backticks "
            "around a name with parentheses",
            name);
    if (!parse_sum(parser) || !expect(parser, ','))
        return false;
    do
        if (!parse_sum(parser) || !emit(parser, name[1] == 'i' ? TAKE_LEAST : TAKE_GREATEST, 0))
            return false;
    while (take(parser, ','));
    return expect(parser, ')');
}

static bool parse_constant(Parser *parser)
{
    char *end;
    double value = strtod(parser->at, &end);
    if (is_in_name(*end) || !numeral_read_plain((Slice){parser->at, end - parser->at}, '.', &value))
        return fail_expecting(parser, "a number");
    parser->at = end;
    return emit(parser, PUSH_CONSTANT, value);
}

static bool parse_factor(Parser *parser)
{
    if (take(parser, '-'))
        return parse_factor(parser) && emit(parser, TAKE_NEGATIVE, 0);
    if (take(parser, '('))
        return parse_sum(parser) && expect(parser, ')');
    if (is_digit(peek(parser)) || peek(parser) == '.')
        return parse_constant(parser);
    const char *name = parse_name(parser);
    return name && take(parser, '(') ? parse_call(parser, name) : emit_operand(parser, name, false);
}

static bool parse_chain(Parser *parser, const char operations[2], bool (*parse_term)(Parser *))
{
    bool parsed = parse_term(parser);
    while (parsed && (take(parser, operations[0]) || take(parser, operations[1]))) {
        char operation = parser->at[-1];
        parsed = parse_term(parser) && emit(parser, operation, 0);
    }
    return parsed;
}

static bool parse_product(Parser *parser)
{
    return parse_chain(parser, "*/", parse_factor);
}

static bool parse_sum(Parser *parser)
{
    return parse_chain(parser, "+-", parse_product);
}

bool formula_parse(Region *region, const char *text, Formula *formula, Error *error)
{
    if (strlen(text) > LONGEST_FORMULA)
        return fail(error, STATUS_USAGE, "the formula is beyond the limit of 1,024 bytes");
    *formula = (Formula){0};
    Parser parser = {region, text, formula, error};
    if (!parse_sum(&parser) || (peek(&parser) && !fail_expecting(&parser, "+, -, * or /")))
        return false;
    return formula->operands.count > 0 || fail(error, STATUS_USAGE, "the formula names no column");
}

static double combine(char operation, double a, double b)
{
    switch (operation) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    case TAKE_LEAST:
        return fmin(a, b);
    default:
        return fmax(a, b);
    }
}

double formula_evaluate(const Formula *formula, const double *operands)
{
    double below[LONGEST_FORMULA], top = 0;
    int depth = 0;
    for (const FormulaStep *step = formula->steps.items; step < formula->steps.items + formula->steps.count;
         step++) {
        char operation = step->operation;
        if (operation == PUSH_CONSTANT || operation == PUSH_OPERAND) {
            below[depth++] = top;
            top = operation == PUSH_CONSTANT ? step->value : operands[(int)step->value];
        } else if (operation == TAKE_NEGATIVE || operation == TAKE_LOGARITHM || operation == TAKE_ABSOLUTE) {
            top = operation == TAKE_NEGATIVE ? -top : operation == TAKE_LOGARITHM ? log(top) : fabs(top);
        } else if (depth > 0) {
            top = combine(operation, below[--depth], top);
        }
        if (!isfinite(top))
            return NAN;
    }
    return top;
}
