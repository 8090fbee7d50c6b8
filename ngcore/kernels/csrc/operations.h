/* What a formula's instructions work on, and what each does to a vector. */
#ifndef NG_OPERATIONS_H
#define NG_OPERATIONS_H

#include "elements.h"
#include "functions.h"

/* One value on the present tile. */
struct place {
    float *first; /* or elements of another type, for LOAD and STORE */
    int64_t pitch, column_stride;
};

struct tile {
    int64_t rows, columns;
};

static inline void *typed_cell(struct place place, enum element element, int64_t row, int64_t column)
{
    return (char *)place.first + (row * place.pitch + column * place.column_stride) * element_bytes(element);
}

/* Of a LOAD, a STORE or a NARROW. */
static inline enum element converted_element(const struct formula *formula, const struct instruction *instruction)
{
    if (instruction->operation == NARROW)
        return instruction->sources[1];
    int32_t operand = instruction->operation == LOAD ? instruction->sources[0] : instruction->target;
    return formula->operands[operand].region.element;
}

/* A truth value is 1 or 0. */
TEMPLATE vector operate(enum operation operation, vector a, vector b, vector c)
{
    switch (operation) {
    case NEGATIVE: return -a;
    case ABSOLUTE: return absolute(a);
    case SIGN: return choose(a != a, a, where_only(a != splat(0), with_sign_of(a, splat(1))));
    case RINT: return nearest(a);
    case FLOOR: return rounded_down(a);
    case CEIL: return -rounded_down(-a);
    case SQRT: return square_root(a);
    case EXP: return exponential(a);
    case LOG: return logarithm(a);
    case SIN: return sine(a, 0);
    case COS: return sine(a, 1);
    case TANH: return hyperbolic_tangent(a);
    case SIGMOID: return sigmoid(a);
    case ERF: return error_function(a);
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case MAXIMUM: return maximum(a, b);
    case MINIMUM: return minimum(a, b);
    case LESS: return where_only(a < b, splat(1));
    case LESS_EQUAL: return where_only(a <= b, splat(1));
    case EQUAL: return where_only(a == b, splat(1));
    case NOT_EQUAL: return where_only(a != b, splat(1));
    case WHERE: return choose(a == splat(0), c, b);
    default: return a;
    }
}

#endif
