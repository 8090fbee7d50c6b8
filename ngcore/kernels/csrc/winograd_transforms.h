/* Winograd's three transforms along one axis, for tiles of 2 or 4 outputs and a window of 3 cells.
 *
 * A tile of `m` outputs is a product of polynomials, evaluated at m + 2 points. F(2) uses 0, 1, -1 and infinity.
 * F(4) uses 0, +-P, +-Q and infinity: these lose a third of what the textbook's +-1 and +-2 do to rounding, and
 * with fused multiply-adds they cost the same. */
#ifndef NG_WINOGRAD_TRANSFORMS_H
#define NG_WINOGRAD_TRANSFORMS_H

#include "common.h"

enum { MAX_POINTS = 6 };

#define POINT_P 0.625f
#define POINT_Q 1.5f

TEMPLATE vector plus_times(vector a, float factor, vector b) { return multiply_add(splat(factor), b, a); }

TEMPLATE void transform_input(int m, const vector d[], vector v[])
{
    if (m == 2) {
        v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
        return;
    }
    const float pp = POINT_P * POINT_P, qq = POINT_Q * POINT_Q;
    vector even_p = plus_times(d[4], -qq, d[2]), odd_p = plus_times(d[3], -qq, d[1]);
    vector even_q = plus_times(d[4], -pp, d[2]), odd_q = plus_times(d[3], -pp, d[1]);
    v[0] = plus_times(plus_times(d[4], -(pp + qq), d[2]), pp * qq, d[0]);
    v[1] = plus_times(even_p, POINT_P, odd_p), v[2] = plus_times(even_p, -POINT_P, odd_p);
    v[3] = plus_times(even_q, POINT_Q, odd_q), v[4] = plus_times(even_q, -POINT_Q, odd_q);
    v[5] = plus_times(plus_times(d[5], -(pp + qq), d[3]), pp * qq, d[1]);
}

/* The filter's value at `point` and at its negative, over the product of the distances to the other points. */
TEMPLATE void filter_at(float point, float divisor, const vector g[], vector u[])
{
    vector even = plus_times(g[0], point * point, g[2]);
    u[0] = plus_times(even, point, g[1]) / splat(divisor), u[1] = plus_times(even, -point, g[1]) / splat(divisor);
}

TEMPLATE void transform_filter(int m, const vector g[], vector u[])
{
    const float pp = POINT_P * POINT_P, qq = POINT_Q * POINT_Q;
    u[0] = m == 2 ? g[0] : g[0] / splat(pp * qq);
    u[m + 1] = g[2];
    if (m == 2) {
        filter_at(1, 2, g, u + 1);
    } else {
        filter_at(POINT_P, 2 * pp * (pp - qq), g, u + 1);
        filter_at(POINT_Q, 2 * qq * (qq - pp), g, u + 3);
    }
}

TEMPLATE void transform_output(int m, const vector s[], vector y[])
{
    vector even_p = s[1] + s[2], odd_p = s[1] - s[2];
    if (m == 2) {
        y[0] = s[0] + even_p, y[1] = odd_p + s[3];
        return;
    }
    const float p = POINT_P, q = POINT_Q;
    vector even_q = s[3] + s[4], odd_q = s[3] - s[4];
    y[0] = s[0] + even_p + even_q;
    y[1] = plus_times(splat(p) * odd_p, q, odd_q);
    y[2] = plus_times(splat(p * p) * even_p, q * q, even_q);
    y[3] = plus_times(plus_times(s[5], p * p * p, odd_p), q * q * q, odd_q);
}

#endif
