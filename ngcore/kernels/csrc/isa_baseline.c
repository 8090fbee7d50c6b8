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

TEMPLATE vector clamp(vector x, vector low, vector high)
{
    x = choose(x < low, low, x);
    return choose(x > high, high, x);
}

#include "four_lanes.h"
#include "kernels.h"

const struct instruction_set ng_baseline = INSTRUCTION_SET("baseline");
