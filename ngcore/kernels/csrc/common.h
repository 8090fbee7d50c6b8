/* Small helpers that every kernel uses. */
#ifndef NG_COMMON_H
#define NG_COMMON_H

#include "step.h"

/* A TEMPLATE is specialised for the constant arguments of each caller. With its loops unrolled, its arrays
 * of vectors live in registers. */
#ifdef __SANITIZE_ADDRESS__ /* Checking every access in every specialisation would take far too long to compile. */
#define TEMPLATE static inline
#else
#define TEMPLATE static inline __attribute__((always_inline))
#endif
#define ROLLED _Pragma("GCC unroll 1")
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED
#elif defined(__clang__)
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

static inline float *region_row(struct region region, void *const *buffers, int64_t row)
{
    return (float *)(region.address ? region.address : buffers[region.buffer]) + region.offset + row * region.pitch;
}

static inline int64_t element_bytes(enum element element)
{
    static const char bytes[] = {[FLOAT32] = 4, [FLOAT16] = 2, [BFLOAT16] = 2, [BOOL] = 1,   [INT8] = 1, [UINT8] = 1,
                                 [INT16] = 2,   [UINT16] = 2,  [INT32] = 4,    [UINT32] = 4, [INT64] = 8};
    return bytes[element];
}

/* For a region of any type: the element that lies so far from its first. */
static inline void *region_element(struct region region, void *const *buffers, int64_t distance)
{
    char *buffer = region.address ? region.address : buffers[region.buffer];
    return buffer + (region.offset + distance) * element_bytes(region.element);
}

static inline const void *step_table(const struct step *step) { return step + 1; }

static inline int64_t stack_height(const int64_t stack[STACK_AXES])
{
    return stack[0] * stack[1] * stack[2] * stack[3];
}

static inline void stack_index(const int64_t stack[STACK_AXES], int64_t layer, int64_t index[STACK_AXES])
{
    for (int axis = STACK_AXES - 1; axis >= 0; layer /= stack[axis--])
        index[axis] = layer % stack[axis];
}

static inline void *strided_cell(const struct strided *operand, void *const *buffers, const int64_t index[STACK_AXES],
                                 int64_t row, int64_t column)
{
    int64_t distance = row * operand->region.pitch + column * operand->column_stride;
    for (int axis = 0; axis < STACK_AXES; axis++)
        distance += index[axis] * operand->stack_strides[axis];
    return region_element(operand->region, buffers, distance);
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
