/* The kernels for 64-bit ARM. Of 32 registers, 24 hold a tile of 6 x 16 sums. */
#ifdef __aarch64__

#include <arm_neon.h>
#include <string.h>

#include "common.h"
#include "platform.h"

typedef float32x4_t vector;
enum { LANES = 4, TILE_VECTORS = 4 };

TEMPLATE vector splat(float x) { return vdupq_n_f32(x); }
TEMPLATE vector load(const float *from) { return vld1q_f32(from); }
TEMPLATE void store(float *to, vector x) { vst1q_f32(to, x); }
TEMPLATE vector multiply_add(vector a, vector b, vector c) { return vfmaq_f32(c, a, b); }
TEMPLATE vector square_root(vector x) { return vsqrtq_f32(x); }
TEMPLATE vector raised_to(vector best, vector x) { return vbslq_f32(vcgtq_f32(x, best), x, best); }
TEMPLATE vector maximum(vector a, vector b) { return vmaxq_f32(a, b); }
TEMPLATE vector minimum(vector a, vector b) { return vminq_f32(a, b); }
TEMPLATE vector clamp(vector x, vector low, vector high) { return vminq_f32(high, vmaxq_f32(low, x)); }

TEMPLATE vector nearest(vector x) { return vrndnq_f32(x); }
TEMPLATE vector load_halves(const uint16_t *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
TEMPLATE void store_halves(uint16_t *to, vector x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }

#include "lanes.h"

TEMPLATE integers high_product(integers a, integers b) { return (integers)vqrdmulhq_s32((int32x4_t)a, (int32x4_t)b); }

enum { SIGNED_DOTS = true };

#ifdef __ARM_FEATURE_DOTPROD
#define SDOT "sdot"
static bool has_fused_dots(void) { return true; }
#elif defined(__linux__) && !defined(__clang__) /* Clang 14 does not let a statement change the architecture. */
#define SDOT ".arch armv8.2-a+dotprod\n\tsdot"
static bool has_fused_dots(void) { return has_neon_dots(); }
#else
static bool has_fused_dots(void) { return false; }
#endif

TEMPLATE integers add_dots(enum dots dots, integers sum, integers x, integers w)
{
#ifdef SDOT
    if (dots == DOTS_FUSED) {
        /* In assembly, so that the compiler uses the extension nowhere else. */
        __asm__ volatile(SDOT " %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
        return sum;
    }
#endif
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)w));
    int16x8_t high = vmull_high_s8((int8x16_t)x, (int8x16_t)w);
    return sum + (integers)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
}

#include "four_lanes.h"
#include "kernels.h"

const struct instruction_set ng_neon = INSTRUCTION_SET("neon");

#endif
