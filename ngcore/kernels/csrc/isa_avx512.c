/* The kernels for AVX-512 as Skylake has it, and VNNI if that is there. Of 32 registers, 24 hold 6 x 64 sums. */
#ifdef __x86_64__

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "common.h"
#include "platform.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c")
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
    return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
}
TEMPLATE vector minimum(vector a, vector b)
{
    return _mm512_mask_min_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a);
}

TEMPLATE vector nearest(vector x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

#include "lanes.h"

TEMPLATE integers load_bytes(const uint8_t *from, int64_t count, bool is_signed)
{
    __m128i bytes =
        count == LANES ? _mm_loadu_si128((const void *)from) : _mm_maskz_loadu_epi8(first_lanes(count), from);
    return (integers)(is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
}

TEMPLATE void store_bytes(uint8_t *to, integers x, int64_t count)
{
    __m128i bytes = _mm512_cvtepi32_epi8((__m512i)x);
    if (count == LANES)
        _mm_storeu_si128((void *)to, bytes);
    else
        _mm_mask_storeu_epi8(to, first_lanes(count), bytes);
}

#define INTERLEAVED(a, b, half) \
    _mm512_permutex2var_ps(a, (__m512i)((lane_numbers() >> 1) + (lane_numbers() & 1) * LANES + (half) * LANES / 2), b)

TEMPLATE vector load_halves(const uint16_t *from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from)); }
TEMPLATE void store_halves(uint16_t *to, vector x)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#define X86(name) _mm512_##name
typedef __m512i x86_integers;
/* In assembly, so that the compiler uses VNNI nowhere else. */
#define ADD_FUSED_DOTS(sum, x, w) __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w))
static bool has_fused_dots(void) { return has_avx512_vnni(); }

#include "x86_integers.h"

#include "kernels.h"

const struct instruction_set ng_avx512 = INSTRUCTION_SET("avx512");

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
