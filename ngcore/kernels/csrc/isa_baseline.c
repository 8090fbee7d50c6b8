/* The kernels for any CPU, in the compiler's portable vectors. The tile of 6 x 8 sums suits SSE2's 16 registers. */
#include <math.h>
#include <string.h>

#include "common.h"

typedef float vector __attribute__((vector_size(16)));
enum { LANES = 4, TILE_VECTORS = 2 };

TEMPLATE vector splat(float x) { return (vector){x, x, x, x}; }

TEMPLATE vector load(const float *from)
{
    vector x;
    memcpy(&x, from, sizeof x);
    return x;
}

TEMPLATE void store(float *to, vector x) { memcpy(to, &x, sizeof x); }
TEMPLATE vector multiply_add(vector a, vector b, vector c) { return a * b + c; }
TEMPLATE vector square_root(vector x) { return (vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }

#include "lanes.h"

TEMPLATE vector raised_to(vector best, vector x) { return choose(x > best, x, best); }
TEMPLATE vector maximum(vector a, vector b) { return choose((b > a) | (b != b), b, a); }
TEMPLATE vector minimum(vector a, vector b) { return choose((b < a) | (b != b), b, a); }

TEMPLATE vector clamp(vector x, vector low, vector high)
{
    x = choose(x < low, low, x);
    return choose(x > high, high, x);
}

/* From 2^23 on there are only whole numbers, so adding that rounds. */
TEMPLATE vector nearest(vector x)
{
    vector size = absolute(x), whole = splat(0x1p23f);
    return choose(size < whole, with_sign_of(x, size + whole - whole), x);
}

/* With its bits in a float32's places, a float16 is 2^112 times too small. That also holds for subnormal numbers. */
TEMPLATE vector load_halves(const uint16_t *from)
{
    integers bits = {from[0], from[1], from[2], from[3]}, size = (bits & 0x7fff) << 13;
    integers is_special = size >= 0x7c00 << 13;
    return with_sign_of((vector)((words)bits << 16),
                        (vector)((integers)((vector)size * splat(0x1p112f)) | (is_special & 0x7f800000)));
}

TEMPLATE void store_halves(uint16_t *to, vector x)
{
    vector size = absolute(x);
    words bits = (words)size, normal = (bits + 0xfff + (bits >> 13 & 1) - (112 << 23)) >> 13;
    /* Beside one half, the last bit of a float32 is worth the smallest float16. */
    words subnormal = (words)(size + splat(0.5f)) - (words)splat(0.5f);
    vector half = choose(size < splat(0x1p-14f), (vector)subnormal, (vector)normal);
    half = choose(size < splat(65520), half, (vector)(0x7c00 | ((size != size) & 0x200)));
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        to[lane] = (uint16_t)(((words)half | ((words)x >> 16 & 0x8000))[lane]);
}

TEMPLATE integers high_product(integers a, integers b)
{
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        a[lane] = (int32_t)(((int64_t)a[lane] * b[lane] + (1 << 30)) >> 31);
    return a;
}

enum { SIGNED_DOTS = false };
static bool has_fused_dots(void) { return false; }

/* One product of an unsigned byte and a signed one fits in 16 bits. */
TEMPLATE integers add_dots(enum dots dots, integers sum, integers x, integers w)
{
    typedef int16_t shorts __attribute__((vector_size(16)));
    typedef uint16_t pairs __attribute__((vector_size(16)));
    (void)dots;
    words even = (words)((shorts)((pairs)x & 255) * ((shorts)((pairs)w << 8) >> 8));
    words odd = (words)((shorts)((pairs)x >> 8) * ((shorts)w >> 8));
    return sum + ((integers)(even << 16) >> 16) + ((integers)even >> 16) + ((integers)(odd << 16) >> 16) +
           ((integers)odd >> 16);
}

#include "four_lanes.h"
#include "kernels.h"

const struct instruction_set ng_baseline = INSTRUCTION_SET("baseline");
