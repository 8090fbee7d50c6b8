/* Works out the lengths of length_table.py. */
#ifndef NG_LENGTHS_H
#define NG_LENGTHS_H

#include "common.h"

enum length_operation { GIVEN, NUMBER, SUM, PRODUCT, QUOTIENT, LEAST, GREATEST, STRETCHED };

/* The operands are the indices of earlier lengths, except for GIVEN and NUMBER. */
struct length_row {
    int64_t operation, a, b, low, high;
};

/* False if a length is out of its bounds, which are small enough that only a product can overflow. */
static inline bool ng_evaluate_lengths(const struct length_row *rows, int64_t count, const int64_t *given,
                                       int64_t *lengths)
{
    for (int64_t i = 0; i < count; i++) {
        const struct length_row row = rows[i];
        const bool has_operands = row.operation > NUMBER;
        int64_t y = row.a, a = has_operands ? lengths[row.a] : 0, b = has_operands ? lengths[row.b] : 0;
        switch (row.operation) {
        case GIVEN: y = given[row.a]; break;
        case SUM: y = a + b; break;
        case LEAST: y = smaller(a, b); break;
        case GREATEST: y = larger(a, b); break;
        case STRETCHED: y = a == 1 ? b : a; break;
        case PRODUCT:
            if (__builtin_mul_overflow(a, b, &y))
                return false;
            break;
        case QUOTIENT:
            if (!b)
                return false;
            y = a / b - (a % b && (a < 0) != (b < 0));
        }
        if (y < row.low || y > row.high)
            return false;
        lengths[i] = y;
    }
    return true;
}

#endif
