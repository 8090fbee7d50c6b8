/* Runs of any element type, to and from the floats and the int64 numbers that formulas compute in.
 * Conversions are NumPy's: floats round to the nearest float, or towards zero for integers, which then wrap. */
#ifndef NG_ELEMENTS_H
#define NG_ELEMENTS_H

#include <string.h>

#include "lanes.h"

typedef uint16_t halves __attribute__((vector_size(LANES * sizeof(uint16_t))));

TEMPLATE vector load_bfloats(const uint16_t *from)
{
    halves high;
    memcpy(&high, from, sizeof high);
    return (vector)(__builtin_convertvector(high, words) << 16);
}

TEMPLATE void store_bfloats(uint16_t *to, vector x)
{
    words bits = (words)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
    bits = (words)choose(x != x, (vector)(bits | 1 << 22), (vector)rounded);
    halves high = __builtin_convertvector(bits >> 16, halves);
    memcpy(to, &high, sizeof high);
}

/* These two move 1 to LANES elements of 8 bits, or floats of 16. */
TEMPLATE vector load_small(enum element element, const void *from, int64_t count)
{
    if (element_bytes(element) == 1) {
        integers x = load_bytes(from, count, element == INT8);
        return element == BOOL ? where_only(x != 0, splat(1)) : as_floats(x);
    }
    uint16_t whole[LANES] = {0};
    if (count < LANES)
        from = memcpy(whole, from, count * sizeof(uint16_t));
    return element == FLOAT16 ? load_halves(from) : load_bfloats(from);
}

TEMPLATE void store_small(enum element element, void *to, vector x, int64_t count)
{
    if (element_bytes(element) == 1)
        return store_bytes(to, element == BOOL ? (x != splat(0)) & 1 : truncated(x), count);
    uint16_t whole[LANES];
    if (element == FLOAT16)
        store_halves(count < LANES ? whole : to, x);
    else
        store_bfloats(count < LANES ? whole : to, x);
    if (count < LANES)
        memcpy(to, whole, count * sizeof(uint16_t));
}

TEMPLATE void widen_small(enum element element, float *to, const char *from, int64_t count)
{
    UNROLLED for (; count >= LANES; count -= LANES, to += LANES, from += LANES * element_bytes(element))
        store(to, load_small(element, from, LANES));
    if (count)
        store_first(to, load_small(element, from, count), count);
}

TEMPLATE void narrow_small(enum element element, char *to, const float *from, int64_t count)
{
    UNROLLED for (; count >= LANES; count -= LANES, from += LANES, to += LANES * element_bytes(element))
        store_small(element, to, load(from), LANES);
    if (count)
        store_small(element, to, load_first(from, count), count);
}

#define CONVERT(To, From, expression)                      \
    for (int64_t i = 0; i < count; i++) {                  \
        From x = ((const From *)from)[i];                  \
        ((To *)to)[i] = (To)(expression);                  \
    }                                                      \
    return

static void widen_to_floats(enum element element, float *restrict to, const void *restrict from, int64_t count)
{
    switch (element) {
    case FLOAT16: return widen_small(FLOAT16, to, from, count);
    case BFLOAT16: return widen_small(BFLOAT16, to, from, count);
    case BOOL: return widen_small(BOOL, to, from, count);
    case INT8: return widen_small(INT8, to, from, count);
    case UINT8: return widen_small(UINT8, to, from, count);
    case FLOAT32: CONVERT(float, float, x);
    case INT16: CONVERT(float, int16_t, x);
    case UINT16: CONVERT(float, uint16_t, x);
    case INT32: CONVERT(float, int32_t, x);
    case UINT32: CONVERT(float, uint32_t, x);
    case INT64: CONVERT(float, int64_t, x);
    }
}

static void narrow_floats(enum element element, void *restrict to, const float *restrict from, int64_t count)
{
    switch (element) {
    case FLOAT16: return narrow_small(FLOAT16, to, from, count);
    case BFLOAT16: return narrow_small(BFLOAT16, to, from, count);
    case BOOL: return narrow_small(BOOL, to, from, count);
    case INT8:
    case UINT8: return narrow_small(UINT8, to, from, count);
    case FLOAT32: CONVERT(float, float, x);
    case INT16:
    case UINT16: CONVERT(uint16_t, float, (int32_t)x);
    case INT32: CONVERT(int32_t, float, x);
    case UINT32: CONVERT(uint32_t, float, (int64_t)x);
    case INT64: CONVERT(int64_t, float, x);
    }
}

/* These two take floats for their bits, which serves to copy them. */
static void widen_to_int64(enum element element, int64_t *restrict to, const void *restrict from, int64_t count)
{
    switch (element) {
    case BOOL: CONVERT(int64_t, uint8_t, x != 0);
    case INT8: CONVERT(int64_t, int8_t, x);
    case UINT8: CONVERT(int64_t, uint8_t, x);
    case INT16: CONVERT(int64_t, int16_t, x);
    case FLOAT16:
    case BFLOAT16:
    case UINT16: CONVERT(int64_t, uint16_t, x);
    case INT32: CONVERT(int64_t, int32_t, x);
    case FLOAT32:
    case UINT32: CONVERT(int64_t, uint32_t, x);
    case INT64: CONVERT(int64_t, int64_t, x);
    }
}

static void narrow_int64(enum element element, void *restrict to, const int64_t *restrict from, int64_t count)
{
    switch (element == BOOL ? 0 : element_bytes(element)) {
    case 0: CONVERT(uint8_t, int64_t, x != 0);
    case 1: CONVERT(uint8_t, int64_t, x);
    case 2: CONVERT(uint16_t, int64_t, x);
    case 4: CONVERT(uint32_t, int64_t, x);
    default: CONVERT(int64_t, int64_t, x);
    }
}

#undef CONVERT

#endif
