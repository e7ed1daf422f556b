/* A formula over a row's columns, as steps on a stack. data/parse/formula.h makes and runs them. */
#pragma once

#include "engine/base/memory.h"

/* Besides + - * and /. */
enum {
    PUSH_CONSTANT = 'c',
    PUSH_OPERAND = 'o',
    TAKE_NEGATIVE = 'n',
    TAKE_LOGARITHM = 'l',
    TAKE_ABSOLUTE = 'a',
    TAKE_LEAST = '<',
    TAKE_GREATEST = '>'
};

typedef struct {
    char operation;
    double value; /* of a constant; the index of an operand */
} FormulaStep;

typedef LIST(FormulaStep) FormulaSteps; /* in postfix order */
