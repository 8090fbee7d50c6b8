/* The kernels for AVX-512F. Of 32 registers, 24 hold a tile of 6 x 64 sums. */
#ifdef __x86_64__

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "common.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx2,fma")
#endif

typedef float vector __attribute__((vector_size(64)));
enum { LANES = 16, TILE_VECTORS = 4 };

TEMPLATE __mmask16 first_lanes(int64_t count) { return (__mmask16)((1u << count) - 1); }

TEMPLATE vector splat(float x) { return _mm512_set1_ps(x); }
TEMPLATE vector load(const float *from) { return _mm512_loadu_ps(from); }
TEMPLATE void store(float *to, vector x) { _mm512_storeu_ps(to, x); }
TEMPLATE vector load_first(const float *from, int64_t count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
TEMPLATE void store_first(float *to, vector x, int64_t count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }
TEMPLATE vector multiply_add(vector a, vector b, vector c) { return _mm512_fmadd_ps(a, b, c); }
TEMPLATE vector square_root(vector x) { return _mm512_sqrt_ps(x); }

/* Pins a tile's sums to their registers, so that its loop can be unrolled. */
#define ADD_PRODUCT(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))

/* The minimum and maximum of x86 give their second operand when either is NaN. */
TEMPLATE vector clamp(vector x, vector low, vector high) { return _mm512_min_ps(high, _mm512_max_ps(low, x)); }
TEMPLATE vector raised_to(vector best, vector x) { return _mm512_max_ps(x, best); }
TEMPLATE vector maximum(vector a, vector b)
{
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

#include "kernels.h"

const struct instruction_set ng_avx512 = INSTRUCTION_SET("avx512");

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
