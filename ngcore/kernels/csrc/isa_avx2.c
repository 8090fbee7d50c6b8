/* The kernels for AVX2 with FMA. Of 16 registers, 12 hold a tile of 6 x 16 sums. */
#ifdef __x86_64__

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "common.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,f16c")
#endif

typedef float vector __attribute__((vector_size(32)));
enum { LANES = 8, TILE_VECTORS = 2 };

TEMPLATE __m256i first_lanes(int64_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

TEMPLATE vector splat(float x) { return _mm256_set1_ps(x); }
TEMPLATE vector load(const float *from) { return _mm256_loadu_ps(from); }
TEMPLATE void store(float *to, vector x) { _mm256_storeu_ps(to, x); }
TEMPLATE vector load_first(const float *from, int64_t count) { return _mm256_maskload_ps(from, first_lanes(count)); }
TEMPLATE vector multiply_add(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }

/* Left to itself, gcc moves a full tile's sums from register to register, and spills them if a loop is unrolled. */
#define ADD_PRODUCT(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))

TEMPLATE vector square_root(vector x) { return _mm256_sqrt_ps(x); }

/* Piece by piece, since a masked store takes some 40 micro-operations on AMD's cores. */
TEMPLATE void store_first(float *to, vector x, int64_t count)
{
    if (count == LANES)
        return store(to, x);
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4)
        _mm_storeu_ps(to, rest), to += 4, rest = _mm256_extractf128_ps(x, 1);
    if (count & 2)
        _mm_storel_pi((__m64 *)to, rest), to += 2, rest = _mm_movehl_ps(rest, rest);
    if (count & 1)
        _mm_store_ss(to, rest);
}

/* The minimum and maximum of x86 give their second operand when either is NaN. A lane of all ones is a NaN. */
TEMPLATE vector clamp(vector x, vector low, vector high) { return _mm256_min_ps(high, _mm256_max_ps(low, x)); }
TEMPLATE vector raised_to(vector best, vector x) { return _mm256_max_ps(x, best); }
TEMPLATE vector maximum(vector a, vector b)
{
    return _mm256_or_ps(_mm256_max_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}
TEMPLATE vector minimum(vector a, vector b)
{
    return _mm256_or_ps(_mm256_min_ps(b, a), _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}

TEMPLATE vector nearest(vector x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

#include "lanes.h"

TEMPLATE integers load_bytes(const uint8_t *from, int64_t count, bool is_signed)
{
    int64_t eight = 0;
    memcpy(&eight, from, count);
    __m128i bytes = _mm_cvtsi64_si128(eight);
    return (integers)(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
}

TEMPLATE void store_bytes(uint8_t *to, integers x, int64_t count)
{
    __m256i fours = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    __m128i low = _mm256_castsi256_si128(fours), high = _mm256_extracti128_si256(fours, 1);
    int64_t eight = _mm_cvtsi128_si64(_mm_unpacklo_epi32(low, high));
    memcpy(to, &eight, count);
}

TEMPLATE vector load_halves(const uint16_t *from) { return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from)); }
TEMPLATE void store_halves(uint16_t *to, vector x)
{
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#define X86(name) _mm256_##name
typedef __m256i x86_integers;
static bool has_fused_dots(void) { return false; }

#include "x86_integers.h"

#include "kernels.h"

const struct instruction_set ng_avx2 = INSTRUCTION_SET("avx2");

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
