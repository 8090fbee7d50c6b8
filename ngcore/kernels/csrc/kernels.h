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
 *   maximum, minimum          NaN if either operand is
 *   INTERLEAVED(a, b, half)   optional: lanes of each in turn from their lower or upper half, in one instruction
 *   clamp(x, low, high)       NaN if x is; the bounds never are
 *   nearest(x)                the nearest whole number, halves to even
 *   load_bytes, store_bytes   1 to LANES bytes, one in each lane; a load may extend their signs
 *   load_halves, store_halves LANES float16 numbers
 *   add_dots(dots, sum, x, w) adds to each lane the products of its four bytes; those of w are signed
 *   high_product(a, b)        a * b / 2^31 of integers, halves up; b is not negative
 *   SIGNED_DOTS               whether those of x are signed too
 *   has_fused_dots()          whether this CPU has DOTS_FUSED
 *
 * The arithmetic and comparison operators come with the compiler's vector types. */
#include "attention.h"
#include "chain.h"
#include "convolution.h"
#include "depthwise.h"
#include "filter_gradient.h"
#include "formula.h"
#include "integer_convolution.h"
#include "integer_depthwise.h"
#include "integer_formula.h"
#include "matmul.h"
#include "narrow_weights.h"
#include "packing.h"
#include "peak.h"
#include "pool.h"
#include "spread.h"
#include "take.h"
#include "transpose.h"
#include "winograd.h"

#define INSTRUCTION_SET(label)                                                                       \
    {                                                                                                \
        .name = label, .lanes = LANES, .panel_width = PANEL_WIDTH, .has_fused_dots = has_fused_dots, \
        .kernels = {                                                                                 \
            [STEP_CONVOLUTION] = {plan_convolution, run_convolution},                                \
            [STEP_DEPTHWISE] = {plan_depthwise, run_depthwise},                                      \
            [STEP_WINOGRAD] = {plan_winograd, run_winograd},                                         \
            [STEP_INTEGER_CONVOLUTION] = {plan_integer_convolution, run_integer_convolution},        \
            [STEP_INTEGER_DEPTHWISE] = {plan_integer_depthwise, run_integer_depthwise},              \
            [STEP_NARROW_PRODUCT] = {plan_narrow_product, run_narrow_product},                       \
            [STEP_MATMUL] = {plan_matmul, run_matmul},                                               \
            [STEP_ATTENTION] = {plan_attention, run_attention},                                      \
            [STEP_POOL] = {plan_pool, run_pool},                                                     \
            [STEP_SPREAD] = {plan_spread, run_spread},                                               \
            [STEP_FILTER_GRADIENT] = {plan_filter_gradient, run_filter_gradient},                    \
            [STEP_TRANSPOSE] = {plan_transpose, run_transpose},                                      \
            [STEP_TAKE] = {plan_take, run_take},                                                     \
            [STEP_FORMULA] = {plan_formula, run_formula},                                            \
            [STEP_INTEGER_FORMULA] = {plan_integer_formula, run_integer_formula},                    \
            [STEP_CHAIN] = {plan_chain, run_chain},                                                  \
            [STEP_PACKING] = {plan_packing, run_packing},                                            \
            [STEP_PEAK] = {plan_peak, run_peak},                                                     \
        },                                                                                           \
    }
