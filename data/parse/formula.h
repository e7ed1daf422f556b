/* Arithmetic over a row's columns, such as bikes / (bikes + docks). */
#pragma once

#include "engine/core/arithmetic.h"

enum { LONGEST_FORMULA = 1024 };

typedef struct {
    const char *column;
    bool series_max; /* stands for the column's largest value in the row's series */
} FormulaOperand;

typedef struct {
    LIST(FormulaOperand) operands;
    FormulaSteps steps;
} Formula;

/* The error is STATUS_USAGE, and does not say where the formula was written. */
bool formula_parse(Region *region, const char *text, Formula *formula, Error *error);

/* NAN if an operand is, or if any step gives no finite number. */
double formula_evaluate(const Formula *formula, const double *operands);
