/* Bit operations and sums across lanes, which the compiler's vector types give on every instruction set. */
#ifndef NG_LANES_H
#define NG_LANES_H

#include "common.h"

/* Also what a comparison of vectors gives: all ones in the lanes where it holds. */
typedef int32_t integers __attribute__((vector_size(sizeof(vector))));
typedef uint32_t words __attribute__((vector_size(sizeof(vector))));

TEMPLATE integers splat_integer(int32_t x) { return (integers){0} + x; }
TEMPLATE integers load_integers(const void *from) { return (integers)load(from); }
TEMPLATE void store_integers(void *to, integers x) { store(to, (vector)x); }
TEMPLATE vector as_floats(integers x) { return __builtin_convertvector(x, vector); }
TEMPLATE integers truncated(vector x) { return __builtin_convertvector(x, integers); }

TEMPLATE vector where_only(integers mask, vector x) { return (vector)(mask & (integers)x); }
TEMPLATE vector without(integers mask, vector x) { return where_only(~mask, x); }

TEMPLATE vector choose(integers mask, vector yes, vector no)
{
    return (vector)((integers)where_only(mask, yes) | (integers)without(mask, no));
}

TEMPLATE vector absolute(vector x) { return (vector)((integers)x & INT32_MAX); }
TEMPLATE vector with_sign_of(vector x, vector size) { return (vector)((integers)size | ((integers)x & INT32_MIN)); }

TEMPLATE integers lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    integers first;
    __builtin_memcpy(&first, numbers, sizeof first);
    return first;
}

TEMPLATE integers lanes_below(int64_t count) { return lane_numbers() < (int32_t)count; }

/* Each lane changes places with the one whose number differs by the bit `half`. */
TEMPLATE vector exchanged(vector x, int half)
{
#ifdef __clang__
    vector other = x;
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        other[lane] = x[lane ^ half];
    return other;
#else
    return __builtin_shuffle(x, lane_numbers() ^ half);
#endif
}

TEMPLATE float sum_of_lanes(vector x)
{
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2)
        x += exchanged(x, half);
    return x[0];
}

#endif
