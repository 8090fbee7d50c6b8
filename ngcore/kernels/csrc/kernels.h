/* Every kernel, written against a vocabulary that the including isa_*.c file defines first:
 *
 *   vector, LANES             a register of floats
 *   TILE_VECTORS              2 or 4: the width of a register tile, which is six rows high
 *   splat, load, store        with no demand on alignment
 *   load_first, store_first   touch only the first 1 to LANES floats; the other lanes load as zero
 *   multiply_add(a, b, c)     a * b + c
 *   maximum(a, b)             NaN if either is
 *   clamp(x, low, high)       NaN if x is; the bounds never are
 *
 * The operators + * / come with the compiler's vector types. */
#include "affine.h"
#include "convolution.h"
#include "depthwise.h"
#include "matmul.h"
#include "pool.h"
#include "transpose.h"

#define INSTRUCTION_SET(label)                                        \
    {                                                                 \
        .name = label, .panel_width = PANEL_WIDTH,                    \
        .kernels = {                                                  \
            [STEP_CONVOLUTION] = {plan_convolution, run_convolution}, \
            [STEP_DEPTHWISE] = {plan_depthwise, run_depthwise},       \
            [STEP_MATMUL] = {plan_matmul, run_matmul},                \
            [STEP_POOL] = {plan_pool, run_pool},                      \
            [STEP_TRANSPOSE] = {plan_transpose, run_transpose},       \
            [STEP_AFFINE] = {plan_affine, run_affine},                \
        },                                                            \
    }
