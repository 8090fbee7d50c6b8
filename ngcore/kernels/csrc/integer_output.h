/* From the sums of an integer layer to its result: the zero points' share, the bias, and then a scale or a rounding. */
#ifndef NG_INTEGER_OUTPUT_H
#define NG_INTEGER_OUTPUT_H

#include "output.h"

/* The rows of an integer layer's fixed-point multipliers. */
enum { FRACTIONS, NUDGES, NEGATIVE_NUDGES, SHIFTS };

/* Sums of the codes as they are, for a block of target pixels and some channels. */
struct raw_sums {
    int32_t *first;
    int64_t pitch, row, rows, channel, width;
    int32_t x_zero;
    const int32_t *code_sums; /* for each row, if the weights have zero points */
};

/* In 64 bits, which the compiler vectorises where it can. The results still lack their zero point. */
static void round_precisely(const struct step *step, int32_t *restrict sums, int64_t channel, int64_t width)
{
    const struct integer_layer *layer = &step->integer_layer;
    const int64_t low = (int64_t)step->epilogue.low, high = (int64_t)step->epilogue.high;
    if (layer->rounding == ROUND_DOUBLES) {
        const double *multipliers = (const double *)layer->multipliers + channel;
        for (int64_t i = 0; i < width; i++) {
            double x = sums[i] * multipliers[i];
            x = x < (double)low ? (double)low : x > (double)high ? (double)high : x;
            /* Adding one half itself would carry the number just below it up to 1. */
            sums[i] = (int32_t)(x + (x < 0 ? -0x1.fffffffffffffp-2 : 0x1.fffffffffffffp-2));
        }
        return;
    }
    const int64_t *restrict constants = (const int64_t *)layer->multipliers + channel, pitch = layer->multiplier_pitch;
    for (int64_t i = 0; i < width; i++) {
        int64_t product = (int64_t)sums[i] * (int32_t)constants[FRACTIONS * pitch + i];
        int64_t up = constants[NUDGES * pitch + i], down = constants[NEGATIVE_NUDGES * pitch + i];
        int64_t rounded = (product + (product < 0 ? down : up)) >> constants[SHIFTS * pitch + i];
        sums[i] = (int32_t)smaller(larger(rounded, low), high);
    }
}

/* Only the low bits are right. Adding 1.5 * 2^23 rounds to an integer, and leaves it in those. */
TEMPLATE integers rounded(vector x, vector low, vector high) { return (integers)(clamp(x, low, high) + splat(0x1.8p23f)); }

/* `width` channels from `column` on, which end in the vector `vectors - 1`. */
TEMPLATE void finish_columns(enum rounding rounding, int vectors, int64_t width, const struct step *step,
                             void *const *buffers, const struct raw_sums *raw, int64_t column)
{
    const struct integer_layer *layer = &step->integer_layer;
    const int64_t channel = raw->channel + column, rows = raw->rows, pitch = raw->pitch;
    const int32_t *code_sums = raw->code_sums, *weight_zeros = layer->weight_zeros;
    integers offsets[TILE_VECTORS];
    vector scales[TILE_VECTORS], shifts[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        offsets[v] = load_integers(layer->bias + channel + v * LANES) -
                     load_integers(layer->weight_sums + channel + v * LANES) * raw->x_zero;
        if (rounding == SCALE_TO_FLOATS || rounding == ROUND_FLOATS) {
            const float *scale = region_row(layer->scale, buffers, channel);
            scales[v] = layer->scale.pitch ? load_part(scale, v, vectors, width) : splat(*scale);
            shifts[v] = step->epilogue.bias ? load_part(step->epilogue.bias + channel, v, vectors, width) : splat(0);
        }
    }
    const struct output output = rounding == SCALE_TO_FLOATS ? output_at(step, buffers, raw->row, channel) : (struct output){0};
    const vector low = splat(step->epilogue.low), high = splat(step->epilogue.high);
    const integers y_zero = splat_integer((int32_t)layer->y_zero);
    const int64_t y_pitch = step->y.pitch * element_bytes(step->y.element);
    uint8_t *y = region_element(step->y, buffers, raw->row * step->y.pitch + channel);
    int32_t *first = raw->first + column;
    for (int64_t row = 0; row < rows; row++, first += pitch, y += y_pitch) {
        integers sums[TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++)
            sums[v] = load_integers(first + v * LANES) + offsets[v];
        if (code_sums)
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[v] -= load_integers(weight_zeros + channel + v * LANES) * code_sums[row];
        if (rounding >= ROUND_DOUBLES) {
            UNROLLED for (int v = 0; v < vectors; v++)
                store_integers(first + v * LANES, sums[v]);
            round_precisely(step, first, channel, vectors * LANES);
        }
        vector tile[1][TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            int64_t count = v < vectors - 1 ? LANES : width - v * LANES;
            if (rounding == KEEP_SUMS)
                store_part((float *)y, (vector)sums[v], v, vectors, width);
            else if (rounding == SCALE_TO_FLOATS)
                tile[0][v] = as_floats(sums[v]) * scales[v];
            else if (rounding == ROUND_FLOATS)
                store_bytes(y + v * LANES, rounded((as_floats(sums[v]) + shifts[v]) * scales[v], low, high) + y_zero, count);
            else
                store_bytes(y + v * LANES, load_integers(first + v * LANES) + y_zero, count);
        }
        if (rounding == SCALE_TO_FLOATS)
            finish_tile(tile, 1, vectors, width, &output, row, 0);
    }
}

TEMPLATE void finish_all_columns(enum rounding rounding, const struct step *step, void *const *buffers,
                                 const struct raw_sums *raw)
{
    int64_t column = 0;
    for (; column + PANEL_WIDTH <= raw->width; column += PANEL_WIDTH)
        finish_columns(rounding, TILE_VECTORS, PANEL_WIDTH, step, buffers, raw, column);
    for (; column + 2 * LANES <= raw->width; column += 2 * LANES)
        finish_columns(rounding, 2, 2 * LANES, step, buffers, raw, column);
    for (; column + LANES <= raw->width; column += LANES)
        finish_columns(rounding, 1, LANES, step, buffers, raw, column);
    if (column < raw->width)
        finish_columns(rounding, 1, raw->width - column, step, buffers, raw, column);
}

/* Each row of sums is filled up to whole vectors. */
static void finish_sums(const struct step *step, void *const *buffers, const struct raw_sums *raw)
{
    switch (step->integer_layer.rounding) {
    case KEEP_SUMS: return finish_all_columns(KEEP_SUMS, step, buffers, raw);
    case SCALE_TO_FLOATS: return finish_all_columns(SCALE_TO_FLOATS, step, buffers, raw);
    case ROUND_FLOATS: return finish_all_columns(ROUND_FLOATS, step, buffers, raw);
    default: return finish_all_columns(ROUND_DOUBLES, step, buffers, raw);
    }
}

#endif
