// The arithmetic of constants: in i64 or f64, where overflow and division by zero are errors.
#pragma once
#include "language/syntax.h"

// Works out an operator or element-wise function; one with a single operand ignores `b`. Gives
// NULL, or what is wrong.
const char *fold_constants(Form form, Number a, Number b, Number *result);
