/* The kernels for 64-bit ARM. Of 32 registers, 24 hold a tile of 6 x 16 sums. */
#ifdef __aarch64__

#include <arm_neon.h>

#include "common.h"

typedef float32x4_t vector;
enum { LANES = 4, TILE_VECTORS = 4 };

TEMPLATE vector splat(float x) { return vdupq_n_f32(x); }
TEMPLATE vector load(const float *from) { return vld1q_f32(from); }
TEMPLATE void store(float *to, vector x) { vst1q_f32(to, x); }
TEMPLATE vector multiply_add(vector a, vector b, vector c) { return vfmaq_f32(c, a, b); }
TEMPLATE vector square_root(vector x) { return vsqrtq_f32(x); }
TEMPLATE vector raised_to(vector best, vector x) { return vbslq_f32(vcgtq_f32(x, best), x, best); }
TEMPLATE vector maximum(vector a, vector b) { return vmaxq_f32(a, b); }
TEMPLATE vector clamp(vector x, vector low, vector high) { return vminq_f32(high, vmaxq_f32(low, x)); }

#include "four_lanes.h"
#include "kernels.h"

const struct instruction_set ng_neon = INSTRUCTION_SET("neon");

#endif
