/* Applies the epilogue to results that are still in registers, and stores them. */
#ifndef NG_OUTPUT_H
#define NG_OUTPUT_H

#include <math.h>

#include "common.h"
#include "lanes.h"

/* Six rows leave enough general registers on x86 for one source pointer each. */
enum { TILE_ROWS = 6, PANEL_WIDTH = TILE_VECTORS * LANES };

enum { NEAR_TARGET_FLOATS = 16 * 1024 };

/* A step's target and epilogue, seen from one row and channel. */
struct output {
    float *y;
    const float *bias, *residual;
    int64_t y_pitch, residual_pitch;
    float slope, low, high;
    bool leaks, clamps;
    bool is_far; /* whether the target is too large to be in the cache */
};

static inline struct output output_at(const struct step *step, void *const *buffers, int64_t row, int64_t channel)
{
    const struct epilogue *epilogue = &step->epilogue;
    bool has_residual = epilogue->residual.buffer != NO_BUFFER;
    return (struct output){
        .y = region_row(step->y, buffers, row) + channel,
        .bias = epilogue->bias ? epilogue->bias + channel : NULL,
        .residual = has_residual ? region_row(epilogue->residual, buffers, row) + channel : NULL,
        .y_pitch = step->y.pitch,
        .residual_pitch = epilogue->residual.pitch,
        .slope = epilogue->slope,
        .low = epilogue->low,
        .high = epilogue->high,
        .leaks = epilogue->slope != 1,
        .clamps = epilogue->low != -INFINITY || epilogue->high != INFINITY,
        .is_far = !step->y.address && step->grid.rows * step->y.pitch > NEAR_TARGET_FLOATS,
    };
}

/* These two move vector `v` of a row that is `width` floats long and ends in its vector `vectors - 1`. */
TEMPLATE vector load_part(const float *row, int v, int vectors, int64_t width)
{
    if (v < vectors - 1 || width == vectors * LANES)
        return load(row + v * LANES);
    return load_first(row + v * LANES, width - v * LANES);
}

TEMPLATE void store_part(float *row, vector x, int v, int vectors, int64_t width)
{
    if (v < vectors - 1 || width == vectors * LANES)
        store(row + v * LANES, x);
    else
        store_first(row + v * LANES, x, width - v * LANES);
}

#define FOR_TILE(r, rows, v, vectors) \
    UNROLLED for (int r = 0; r < (rows); r++) UNROLLED for (int v = 0; v < (vectors); v++)

/* The whole residual is read before anything is stored, so it may be the target itself. */
TEMPLATE void finish_tile(vector tile[][TILE_VECTORS], int rows, int vectors, int64_t width,
                          const struct output *output, int64_t row, int64_t channel)
{
    if (output->bias) {
        const float *bias = output->bias + channel;
        FOR_TILE(r, rows, v, vectors)
            tile[r][v] += load_part(bias, v, vectors, width);
    }
    if (output->residual) {
        int64_t pitch = output->residual_pitch;
        const float *residual = output->residual + row * pitch + channel;
        FOR_TILE(r, rows, v, vectors)
            tile[r][v] += load_part(residual + r * pitch, v, vectors, width);
    }
    if (output->leaks) {
        vector slope = splat(output->slope);
        FOR_TILE(r, rows, v, vectors)
            tile[r][v] = choose(tile[r][v] > splat(0), tile[r][v], tile[r][v] * slope);
    }
    if (output->clamps) {
        vector low = splat(output->low), high = splat(output->high);
        FOR_TILE(r, rows, v, vectors)
            tile[r][v] = clamp(tile[r][v], low, high);
    }
    int64_t pitch = output->y_pitch;
    float *y = output->y + row * pitch + channel;
    FOR_TILE(r, rows, v, vectors)
        store_part(y + r * pitch, tile[r][v], v, vectors, width);
}

#endif
