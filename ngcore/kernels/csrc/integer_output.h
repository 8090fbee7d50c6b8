/* From the sums of an integer layer to its result: the zero points' share, the bias, and then a scale or a rounding. */
#ifndef NG_INTEGER_OUTPUT_H
#define NG_INTEGER_OUTPUT_H

#include "output.h"

/* Sums of the codes as they are, for a block of target pixels and some channels. */
struct raw_sums {
    int32_t *first;
    int64_t pitch, row, rows, channel, width;
    int32_t x_zero;
    const int32_t *code_sums; /* for each row, if the weights have zero points */
};

/* These three round a scaled sum, within bounds. Only the low bits of the first are right: adding 1.5 * 2^23 rounds to
 * an integer, and leaves it in those. */
TEMPLATE integers round_floats(vector x, vector low, vector high)
{
    return (integers)(clamp(x, low, high) + splat(0x1.8p23f));
}

TEMPLATE integers round_doubles(integers sums, const double *multipliers, double low, double high)
{
    for (int lane = 0; lane < LANES; lane++) {
        double x = sums[lane] * multipliers[lane];
        x = x < low ? low : x > high ? high : x;
        /* Adding one half itself would carry the number just below it up to 1. */
        sums[lane] = (int32_t)(x + (x < 0 ? -0x1.fffffffffffffp-2 : 0x1.fffffffffffffp-2));
    }
    return sums;
}

/* The shift takes halves away from zero. */
TEMPLATE integers round_fixed_point(integers sums, integers fraction, integers shift, vector low, vector high)
{
    integers product = high_product(sums, fraction), lost = (integers)(((words)splat_integer(1) << shift) - 1);
    integers whole = (product >> shift) - ((product & lost) > (lost >> 1) - (product >> 31));
    return truncated(clamp(as_floats(whole), low, high));
}

/* `width` channels from `column` on, which end in the vector `vectors - 1`. */
TEMPLATE void finish_columns(enum rounding rounding, int vectors, int64_t width, const struct step *step,
                             void *const *buffers, const struct raw_sums *raw, int64_t column)
{
    const struct integer_layer *layer = &step->integer_layer;
    const int64_t channel = raw->channel + column, rows = raw->rows, pitch = raw->pitch;
    const int32_t *code_sums = raw->code_sums, *weight_zeros = layer->weight_zeros;
    integers offsets[TILE_VECTORS], fractions[TILE_VECTORS], shifts[TILE_VECTORS];
    vector scales[TILE_VECTORS], biases[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        const int64_t at = channel + v * LANES;
        offsets[v] = load_integers(layer->bias + at) - load_integers(layer->weight_sums + at) * raw->x_zero;
        if (rounding == SCALE_TO_FLOATS || rounding == ROUND_FLOATS) {
            const float *scale = region_row(layer->scale, buffers, channel), *bias = step->epilogue.bias;
            scales[v] = layer->scale.pitch ? load_part(scale, v, vectors, width) : splat(*scale);
            biases[v] = bias ? load_part(bias + channel, v, vectors, width) : splat(0);
        } else if (rounding == ROUND_FIXED_POINT) {
            fractions[v] = load_integers((const int32_t *)layer->multipliers + at);
            shifts[v] = load_integers((const int32_t *)layer->multipliers + layer->multiplier_pitch + at);
        }
    }
    const struct output output =
        rounding == SCALE_TO_FLOATS ? output_at(step, buffers, raw->row, channel) : (struct output){0};
    const vector low = splat(step->epilogue.low), high = splat(step->epilogue.high);
    const integers y_zero = splat_integer((int32_t)layer->y_zero);
    const int64_t y_pitch = step->y.pitch * element_bytes(step->y.element);
    uint8_t *y = region_element(step->y, buffers, raw->row * step->y.pitch + channel);
    const int32_t *first = raw->first + column;
    for (int64_t row = 0; row < rows; row++, first += pitch, y += y_pitch) {
        vector tile[1][TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            integers sums = load_integers(first + v * LANES) + offsets[v];
            if (code_sums)
                sums -= load_integers(weight_zeros + channel + v * LANES) * code_sums[row];
            if (rounding == KEEP_SUMS)
                store_part((float *)y, (vector)sums, v, vectors, width);
            else if (rounding == SCALE_TO_FLOATS)
                tile[0][v] = as_floats(sums) * scales[v];
            else if (rounding == ROUND_FLOATS)
                sums = round_floats((as_floats(sums) + biases[v]) * scales[v], low, high);
            else if (rounding == ROUND_DOUBLES)
                sums = round_doubles(sums, (const double *)layer->multipliers + channel + v * LANES, low[0], high[0]);
            else
                sums = round_fixed_point(sums, fractions[v], shifts[v], low, high);
            if (rounding >= ROUND_FLOATS)
                store_bytes(y + v * LANES, sums + y_zero, v < vectors - 1 ? LANES : width - v * LANES);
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
    case ROUND_DOUBLES: return finish_all_columns(ROUND_DOUBLES, step, buffers, raw);
    case ROUND_FIXED_POINT: return finish_all_columns(ROUND_FIXED_POINT, step, buffers, raw);
    }
}

#endif
