/* Every kernel, written against a vocabulary that the including isa_*.c file defines first:
 *
 *   vector, LANES             a register of floats
 *   TILE_VECTORS              2 or 4: the width of a register tile, which is six rows high
 *   splat, load, store        with no demand on alignment
 *   load_first, store_first   touch only the first 1 to LANES floats; the other lanes load as zero
 *   multiply_add(a, b, c)     a * b + c
 *   ADD_PRODUCT(sum, a, b)    optional: the same into `sum`, which stays in its register
 *   square_root(x)
 *   raised_to(best, x)        the larger; `best` if x is NaN
 *   maximum(a, b)             NaN if either is
 *   clamp(x, low, high)       NaN if x is; the bounds never are
 *
 * The arithmetic and comparison operators come with the compiler's vector types. */
#include "chain.h"
#include "convolution.h"
#include "depthwise.h"
#include "filter_gradient.h"
#include "formula.h"
#include "matmul.h"
#include "packing.h"
#include "peak.h"
#include "pool.h"
#include "spread.h"
#include "transpose.h"
#include "winograd.h"

#define INSTRUCTION_SET(label)                                                    \
    {                                                                             \
        .name = label, .lanes = LANES, .panel_width = PANEL_WIDTH,                \
        .kernels = {                                                              \
            [STEP_CONVOLUTION] = {plan_convolution, run_convolution},             \
            [STEP_DEPTHWISE] = {plan_depthwise, run_depthwise},                   \
            [STEP_WINOGRAD] = {plan_winograd, run_winograd},                      \
            [STEP_MATMUL] = {plan_matmul, run_matmul},                            \
            [STEP_POOL] = {plan_pool, run_pool},                                  \
            [STEP_SPREAD] = {plan_spread, run_spread},                            \
            [STEP_FILTER_GRADIENT] = {plan_filter_gradient, run_filter_gradient}, \
            [STEP_TRANSPOSE] = {plan_transpose, run_transpose},                   \
            [STEP_FORMULA] = {plan_formula, run_formula},                         \
            [STEP_CHAIN] = {plan_chain, run_chain},                               \
            [STEP_PACKING] = {plan_packing, run_packing},                         \
            [STEP_PEAK] = {plan_peak, run_peak},                                  \
        },                                                                        \
    }
