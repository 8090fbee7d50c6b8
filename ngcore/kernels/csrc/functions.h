/* Element-wise functions on vectors, within three units in the last place over the whole range of float32.
 * The coefficients are minimax fits, highest power first. */
#ifndef NG_FUNCTIONS_H
#define NG_FUNCTIONS_H

#include <math.h>
#include <string.h>

#include "lanes.h"

#define POLYNOMIAL(x, ...) polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

TEMPLATE vector polynomial(vector x, const float coefficients[], int count)
{
    vector sum = splat(coefficients[0]);
    UNROLLED for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* Writes exp(x) as result * 2^power, for |x| up to 104. */
TEMPLATE vector split_exponential(vector x, integers *power)
{
    /* Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits. */
    const vector rounder = splat(0x1.8p23f);
    vector shifted = multiply_add(x, splat((float)M_LOG2E), rounder), n = shifted - rounder;
    *power = (integers)shifted - (integers)rounder;
    /* ln 2 in two parts, of which the first is short enough for its product with n to be exact. */
    vector r = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), x));
    return POLYNOMIAL(r, 0.00138146023f, 0.00836871564f, 0.041668389f, 0.166665211f, 0.49999994f, 1, 1);
}

TEMPLATE vector power_of_two(integers n) { return (vector)((n + 127) << 23); }

/* For |x| up to 87, where the result is a normal number. */
TEMPLATE vector moderate_exponential(vector x)
{
    integers power;
    vector mantissa = split_exponential(x, &power);
    return mantissa * power_of_two(power);
}

TEMPLATE vector exponential(vector x)
{
    /* Masked attention scores all vanish. They skip the arithmetic, since some CPUs are slow to underflow. */
    integers power, vanishes = x < splat(-104);
    vector mantissa = split_exponential(clamp(without(vanishes, x), splat(-104), splat(89)), &power);
    /* In two halves, so that the last product overflows or turns subnormal just where the true value does. */
    return without(vanishes, mantissa * power_of_two(power >> 1) * power_of_two(power - (power >> 1)));
}

/* For x up to 0. What would be subnormal is 0, which is as good beside the 1 that a softmax always has. */
TEMPLATE vector softmax_exponential(vector x)
{
    return without(x < splat(-87), moderate_exponential(clamp(x, splat(-87), splat(INFINITY))));
}

TEMPLATE vector rounded_down(vector x)
{
    vector whole = nearest(x);
    return whole - where_only(whole > x, splat(1));
}

/* With x = m * 2^n and m between the square roots of 1/2 and 2, log m = 2 atanh((m - 1) / (m + 1)). */
TEMPLATE vector logarithm(vector x)
{
    integers is_subnormal = x < splat(0x1p-126f), bits = (integers)choose(is_subnormal, x * splat(0x1p24f), x);
    integers power = (bits - (integers)splat((float)M_SQRT1_2)) >> 23;
    vector rest = (vector)(bits - (integers)((words)power << 23)) - splat(1);
    vector n = as_floats(power - (is_subnormal & 24));
    vector s = rest / (rest + splat(2)), square = s * s;
    vector tail = square * POLYNOMIAL(square, 2 / 9.0f, 2 / 7.0f, 2 / 5.0f, 2 / 3.0f);
    vector small = multiply_add(n, splat(-2.12194440e-4f), multiply_add(s, tail - rest, rest));
    vector special = choose(x == splat(0), splat(-INFINITY), choose(x < splat(0), splat(NAN), x));
    return choose((x > splat(0)) & (x < splat(INFINITY)), multiply_add(n, splat(0.693359375f), small), special);
}

struct angle {
    uint32_t quadrant;
    float rest;
};

/* The same angle as quarter turns and a rest, for |x| from 2^16 on, by Payne and Hanek's method. Not left to the C
 * library, since MinGW's knows only 66 bits of pi. */
static struct angle reduce_large_angle(float x)
{
    typedef unsigned __int128 wide;
    /* The first 256 bits of 2 / pi. */
    const wide high = (wide)0xa2f9836e4e441529 << 64 | 0xfc2757d1f534ddc0;
    const wide low = (wide)0xdb6295993c439041 << 64 | 0xfe5163abdebbc561;
    if (!isfinite(x))
        return (struct angle){0, x - x};
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    /* |x| is its 24 bits times 2^power. The quarter turns get 2 bits before the point, so whole turns overflow. */
    int power = (int)(bits >> 23 & 0xff) - 150, shift = 256 - 126 - power;
    wide turns = (shift < 128 ? high << (128 - shift) | low >> shift : high >> (shift - 128));
    turns *= (bits & 0x7fffff) | 0x800000;
    turns = x < 0 ? -turns : turns;
    double rest = (double)(int64_t)(turns >> 62) * 0x1p-64;
    return (struct angle){(uint32_t)(turns >> 126) + (rest < 0), (float)(rest * M_PI_2)};
}

/* The sine of x plus so many quarter turns. Whole quarter turns are taken off x in double precision. */
TEMPLATE vector sine(vector x, int quarters)
{
    typedef double doubles __attribute__((vector_size(2 * sizeof(vector))));
    const integers is_moderate = absolute(x) < splat(0x1p16f);
    vector turns = nearest(where_only(is_moderate, x) * splat((float)M_2_PI));
    doubles n = __builtin_convertvector(turns, doubles);
    doubles exact = __builtin_convertvector(x, doubles) - n * 0x1.921fb544p0 - n * 0x1.0b4611a626331p-34;
    vector r = choose(turns == splat(0), x, __builtin_convertvector(exact, vector));
    words quadrant = (words)truncated(turns);
    if (sum_of_lanes(without(is_moderate, splat(1))) != 0)
        for (int lane = 0; lane < LANES; lane++)
            if (!is_moderate[lane]) {
                struct angle angle = reduce_large_angle(x[lane]);
                quadrant[lane] = angle.quadrant, r[lane] = angle.rest;
            }
    quadrant += (uint32_t)quarters;
    vector square = r * r;
    vector odd = r * POLYNOMIAL(square, 1 / 362880.0f, -1 / 5040.0f, 1 / 120.0f, -1 / 6.0f, 1);
    vector even = POLYNOMIAL(square, -1 / 3628800.0f, 1 / 40320.0f, -1 / 720.0f, 1 / 24.0f, -0.5f, 1);
    return (vector)((words)choose((integers)(quadrant & 1) != 0, even, odd) ^ (quadrant & 2) << 30);
}

TEMPLATE vector sigmoid(vector x) { return splat(1) / (splat(1) + exponential(-x)); }

/* These two have a series for small arguments, where the closed form would cancel. */
TEMPLATE vector hyperbolic_tangent(vector x)
{
    vector size = clamp(absolute(x), splat(0), splat(10)), square = size * size;
    vector series = POLYNOMIAL(square, -0.0057170447f, 0.0206505861f, -0.0537434965f, 0.133314908f, -0.333332837f);
    vector far = splat(1) - splat(2) / (moderate_exponential(size + size) + splat(1));
    return with_sign_of(x, choose(size < splat(0.625f), multiply_add(series * square, size, size), far));
}

TEMPLATE vector error_function(vector x)
{
    vector size = clamp(absolute(x), splat(0), splat(4));
    vector series = POLYNOMIAL(size * size, 7.88912294e-05f, -0.000802084222f, 0.00518953567f, -0.0268544443f,
                               0.112836003f, -0.37612626f, 0.128379166f);
    vector log_complement = POLYNOMIAL(size, 0.000166680155f, -0.00276059285f, 0.0211134404f, -0.101640075f,
                                       -0.63978219f, -1.12613237f, -0.000570394273f);
    vector far = splat(1) - moderate_exponential(log_complement);
    return with_sign_of(x, choose(size < splat(1), multiply_add(series, size, size), far));
}

#endif
