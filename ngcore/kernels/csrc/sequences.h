/* Consecutive element-wise instructions, done on a span of columns that stays in registers from one to the next.
 * A result that only the next instruction reads is then never stored. */
#ifndef NG_SEQUENCES_H
#define NG_SEQUENCES_H

#include "operations.h"

enum { SPAN_VECTORS = 8, SPAN = SPAN_VECTORS * LANES };

#define FOR_SPAN(v) UNROLLED for (int v = 0; v < SPAN_VECTORS; v++)

TEMPLATE void load_span(vector span[], struct place x, int64_t row, int64_t column)
{
    const float *from = typed_cell(x, FLOAT32, row, column);
    if (x.column_stride)
        FOR_SPAN(v) span[v] = load(from + v * LANES);
    else
        FOR_SPAN(v) span[v] = splat(*from);
}

/* The span is the first operand, or the second if `is_second`. */
TEMPLATE void combine_span(enum operation operation, bool is_second, vector span[], struct place other, int64_t row,
                           int64_t column)
{
    const float *from = typed_cell(other, FLOAT32, row, column);
    if (other.column_stride) {
        FOR_SPAN(v) {
            vector x = load(from + v * LANES);
            span[v] = is_second ? operate(operation, x, span[v], x) : operate(operation, span[v], x, x);
        }
    } else {
        vector x = splat(*from);
        FOR_SPAN(v) span[v] = is_second ? operate(operation, x, span[v], x) : operate(operation, span[v], x, x);
    }
}

/* The span is the condition. */
TEMPLATE void choose_span(vector span[], struct place yes, struct place no, int64_t row, int64_t column)
{
    const float *first = typed_cell(yes, FLOAT32, row, column), *second = typed_cell(no, FLOAT32, row, column);
    FOR_SPAN(v)
        span[v] = operate(WHERE, span[v], yes.column_stride ? load(first + v * LANES) : splat(*first),
                          no.column_stride ? load(second + v * LANES) : splat(*second));
}

TEMPLATE void convert_span_as(enum operation operation, enum element element, vector span[], struct place place,
                              int64_t row, int64_t column)
{
    uint16_t spare[SPAN];
    char *elements = operation == NARROW ? (char *)spare : typed_cell(place, element, row, column);
    if (operation != LOAD)
        FOR_SPAN(v) store_small(element, elements + v * LANES * element_bytes(element), span[v], LANES);
    if (operation != STORE)
        FOR_SPAN(v) span[v] = load_small(element, elements + v * LANES * element_bytes(element), LANES);
}

TEMPLATE void convert_span(enum operation operation, enum element element, vector span[], struct place place,
                           int64_t row, int64_t column)
{
    switch (element) {
    case FLOAT16: return convert_span_as(operation, FLOAT16, span, place, row, column);
    case BOOL: return convert_span_as(operation, BOOL, span, place, row, column);
    case INT8: return convert_span_as(operation, INT8, span, place, row, column);
    default: return convert_span_as(operation, UINT8, span, place, row, column);
    }
}

/* The tile is whole spans. instructions.py says which instructions may be in a sequence. */
static __attribute__((noinline)) void run_sequence(const struct formula *formula, const struct instruction *first,
                                                   const struct instruction *end, const struct place places[],
                                                   struct tile tile)
{
    vector span[SPAN_VECTORS] = {0};
    for (int64_t row = 0; row < tile.rows; row++)
        for (int64_t column = 0; column < tile.columns; column += SPAN)
            for (const struct instruction *each = first; each < end; each++) {
                const int32_t *sources = each->sources;
                if (each->held == NOT_HELD && each->operation != LOAD)
                    load_span(span, places[sources[0]], row, column);
                switch ((enum operation)each->operation) {
#define UNARY(operation) \
    case operation: FOR_SPAN(v) span[v] = operate(operation, span[v], span[v], span[v]); break;
#define BINARY(operation)                                                            \
    case operation:                                                                  \
        if (each->held == 1)                                                         \
            combine_span(operation, true, span, places[sources[0]], row, column);    \
        else                                                                         \
            combine_span(operation, false, span, places[sources[1]], row, column);   \
        break;
                    UNARY(NEGATIVE) UNARY(ABSOLUTE) UNARY(SIGN) UNARY(RINT) UNARY(FLOOR) UNARY(SQRT)
                    UNARY(EXP) UNARY(TANH) UNARY(SIGMOID) UNARY(ERF)
                    BINARY(ADD) BINARY(SUBTRACT) BINARY(MULTIPLY) BINARY(DIVIDE) BINARY(MAXIMUM) BINARY(MINIMUM)
                    BINARY(LESS) BINARY(LESS_EQUAL) BINARY(EQUAL) BINARY(NOT_EQUAL)
#undef UNARY
#undef BINARY
                case WHERE: choose_span(span, places[sources[1]], places[sources[2]], row, column); break;
                case LOAD:
                    convert_span(LOAD, converted_element(formula, each), span, places[sources[0]], row, column);
                    break;
                case STORE:
                    convert_span(STORE, converted_element(formula, each), span, places[each->target], row, column);
                    break;
                case NARROW: convert_span(NARROW, sources[1], span, places[0], row, column); break;
                default: break;
                }
                if (each->is_stored) {
                    float *y = places[each->target].first + row * places[each->target].pitch + column;
                    FOR_SPAN(v) store(y + v * LANES, span[v]);
                }
            }
}

#endif
