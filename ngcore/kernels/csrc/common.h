/* Small helpers that every kernel uses. */
#ifndef NG_COMMON_H
#define NG_COMMON_H

#include "step.h"

/* A TEMPLATE is specialised for the constant arguments of each caller. With its loops unrolled, its arrays
 * of vectors live in registers. */
#define TEMPLATE static inline __attribute__((always_inline))
#define ROLLED _Pragma("GCC unroll 1")
#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t unit) { return divide_up(a, unit) * unit; }

/* The length that cuts `total` into pieces as equal as can be: a multiple of `unit`, near `limit` at most. */
static inline int64_t even_piece(int64_t total, int64_t limit, int64_t unit)
{
    return round_up(divide_up(total, divide_up(total, limit)), unit);
}

static inline int64_t volume(const int64_t shape[SPATIAL_AXES]) { return shape[0] * shape[1] * shape[2]; }

static inline float *region_row(struct region region, float *const *buffers, int64_t row)
{
    return (region.address ? region.address : buffers[region.buffer]) + region.offset + row * region.pitch;
}

static inline int64_t stack_height(const int64_t stack[STACK_AXES])
{
    return stack[0] * stack[1] * stack[2] * stack[3];
}

static inline void stack_index(const int64_t stack[STACK_AXES], int64_t layer, int64_t index[STACK_AXES])
{
    for (int axis = STACK_AXES - 1; axis >= 0; layer /= stack[axis--])
        index[axis] = layer % stack[axis];
}

static inline float *strided_row(const struct strided *operand, float *const *buffers, const int64_t index[STACK_AXES],
                                 int64_t row)
{
    float *first = region_row(operand->region, buffers, row);
    for (int axis = 0; axis < STACK_AXES; axis++)
        first += index[axis] * operand->stack_strides[axis];
    return first;
}

/* Takes the next `bytes` of a scratch area. Plans add up the same amounts with scratch_size. */
static inline int64_t scratch_size(int64_t bytes) { return round_up(bytes, CACHE_LINE); }

static inline void *scratch_take(void **scratch, int64_t bytes)
{
    char *start = *scratch;
    *scratch = start + scratch_size(bytes);
    return start;
}

#endif
