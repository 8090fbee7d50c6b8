/* Partial loads and stores for the instruction sets that have four lanes and no masks. */
#ifndef NG_FOUR_LANES_H
#define NG_FOUR_LANES_H

#include "lanes.h"

TEMPLATE vector load_first(const float *from, int64_t count)
{
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

TEMPLATE void store_first(float *to, vector x, int64_t count)
{
    UNROLLED for (int lane = 0; lane < 4; lane++)
        if (lane < count)
            to[lane] = x[lane];
}

TEMPLATE integers load_bytes(const uint8_t *from, int64_t count, bool is_signed)
{
    uint32_t four = 0;
    memcpy(&four, from, count);
    words high = (words)splat_integer((int32_t)four) << (words){24, 16, 8, 0};
    return is_signed ? (integers)high >> 24 : (integers)(high >> 24);
}

TEMPLATE void store_bytes(uint8_t *to, integers x, int64_t count)
{
    UNROLLED for (int lane = 0; lane < 4; lane++)
        if (lane < count)
            to[lane] = (uint8_t)x[lane];
}

#endif
