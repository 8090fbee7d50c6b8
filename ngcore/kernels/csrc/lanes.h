/* Bit operations and sums across lanes, which the compiler's vector types give on every instruction set. */
#ifndef NG_LANES_H
#define NG_LANES_H

#include "common.h"

/* Also what a comparison of vectors gives: all ones in the lanes where it holds. */
typedef int32_t integers __attribute__((vector_size(sizeof(vector))));

TEMPLATE vector where_only(integers mask, vector x) { return (vector)(mask & (integers)x); }
TEMPLATE vector without(integers mask, vector x) { return where_only(~mask, x); }

TEMPLATE vector choose(integers mask, vector yes, vector no)
{
    return (vector)((integers)where_only(mask, yes) | (integers)without(mask, no));
}

TEMPLATE vector absolute(vector x) { return (vector)((integers)x & INT32_MAX); }
TEMPLATE vector with_sign_of(vector x, vector size) { return (vector)((integers)size | ((integers)x & INT32_MIN)); }

TEMPLATE integers lanes_below(int64_t count)
{
    integers numbers = {0};
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers < (int32_t)count;
}

TEMPLATE float sum_of_lanes(vector x)
{
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2)
        UNROLLED for (int lane = 0; lane < half; lane++)
            x[lane] += x[lane + half];
    return x[0];
}

#endif
