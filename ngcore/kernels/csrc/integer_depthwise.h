/* Depthwise convolution of 8-bit codes, with one output for each channel. It sums in floats, which is exact for the
 * windows that it is given, and has depthwise.h's weights, less their zero points.
 * The grid has a row for each row of the target and a column for each channel. */
#ifndef NG_INTEGER_DEPTHWISE_H
#define NG_INTEGER_DEPTHWISE_H

#include "depthwise_3x3.h"
#include "integer_output.h"

enum {
    /* So many sums wait to be finished together. */
    DEPTHWISE_SUMS = 4096,
    DEPTHWISE_COLUMNS = 256,
};

/* A run of pixels has a pointer for each cell of its windows; or, where it `slides`, for each cell that they cover. */
static inline bool slides(const struct geometry *geometry)
{
    return geometry->size[2] == 3 && geometry->dilation[2] == 1 && geometry->stride[2] <= 2;
}

static inline int64_t cell_table_bytes(const struct geometry *geometry)
{
    return volume(geometry->size) * RUN_PIXELS * sizeof(uint8_t *);
}

static void plan_integer_depthwise(struct step *step)
{
    const struct convolution *convolution = &step->integer_layer.convolution;
    const struct geometry *geometry = &convolution->geometry;
    int64_t pixels = geometry->batch * volume(geometry->target), channels = convolution->groups;
    int64_t tasks = share_work(step, (double)pixels * divide_up(channels, LANES) * volume(geometry->size));
    step->grid = whole_grid(1, pixels / geometry->target[2], channels);
    step->grid.block_columns = even_piece(channels, DEPTHWISE_COLUMNS, PANEL_WIDTH);
    split_rows(&step->grid, tasks, 1);
    step->scratch_bytes = scratch_size(cell_table_bytes(geometry)) + scratch_size(DEPTHWISE_COLUMNS) +
                          scratch_size((DEPTHWISE_SUMS + RUN_PIXELS * DEPTHWISE_COLUMNS) * sizeof(int32_t));
}

struct code_run {
    const uint8_t **cells;
    const float *weights;
    int64_t window_rows, taps, channels, pitch;
    int32_t *sums;
};

/* A `stride` of 0 is for windows that do not slide. */
TEMPLATE void sum_run_channels(int stride, bool is_signed, const struct code_run *run, int64_t channel, int64_t count)
{
    const float *taps = run->weights + channel / PANEL_WIDTH * PANEL_WIDTH * run->taps + channel % PANEL_WIDTH;
    const uint8_t *const *cells = run->cells;
    vector sums[RUN_PIXELS];
    UNROLLED for (int i = 0; i < RUN_PIXELS; i++)
        sums[i] = splat(0);
    for (int64_t tap = 0; !stride && tap < run->taps; tap++, taps += PANEL_WIDTH, cells += RUN_PIXELS)
        UNROLLED for (int i = 0; i < RUN_PIXELS; i++)
            sums[i] = multiply_add(as_floats(load_bytes(cells[i] + channel, count, is_signed)), load(taps), sums[i]);
    const int covered = (RUN_PIXELS - 1) * stride + 3;
    const int64_t rows = stride ? run->window_rows : 0;
    ROLLED for (int64_t h = 0; h < rows; h++, taps += 3 * PANEL_WIDTH, cells += covered) {
        const vector w[3] = {load(taps), load(taps + PANEL_WIDTH), load(taps + 2 * PANEL_WIDTH)};
        _Pragma("GCC unroll 16") for (int cell = 0; cell < covered; cell++) {
            vector x = as_floats(load_bytes(cells[cell] + channel, count, is_signed));
            UNROLLED for (int tap = 0; tap < 3; tap++)
                if (stride && cell >= tap && (cell - tap) % stride == 0 && (cell - tap) / stride < RUN_PIXELS)
                    sums[(cell - tap) / stride] = multiply_add(x, w[tap], sums[(cell - tap) / stride]);
        }
    }
    UNROLLED for (int i = 0; i < RUN_PIXELS; i++)
        store_integers(run->sums + i * run->pitch + channel, truncated(sums[i]));
}

TEMPLATE void sum_run_as(int stride, bool is_signed, const struct code_run *given)
{
    const struct code_run run = *given;
    int64_t channel = 0;
    for (; channel + LANES <= run.channels; channel += LANES)
        sum_run_channels(stride, is_signed, &run, channel, LANES);
    if (channel < run.channels)
        sum_run_channels(stride, is_signed, &run, channel, run.channels - channel);
}

static void sum_run(int stride, bool is_signed, const struct code_run *run)
{
    switch (stride) {
    case 1: return is_signed ? sum_run_as(1, true, run) : sum_run_as(1, false, run);
    case 2: return is_signed ? sum_run_as(2, true, run) : sum_run_as(2, false, run);
    default: return is_signed ? sum_run_as(0, true, run) : sum_run_as(0, false, run);
    }
}

/* For the run of pixels that starts at `position`. */
static inline void point_at_codes(const struct step *step, const uint8_t *x, const struct position *position,
                                  const uint8_t *padding, const uint8_t **cells)
{
    const struct geometry *geometry = &step->integer_layer.convolution.geometry;
    const bool is_sliding = slides(geometry);
    const int64_t stride = geometry->stride[2], pitch = step->x.pitch, spacing = is_sliding ? 1 : stride;
    const int64_t count = is_sliding ? (RUN_PIXELS - 1) * stride + 3 : RUN_PIXELS;
    for (int64_t d = 0; d < geometry->size[0]; d++)
        for (int64_t h = 0; h < geometry->size[1]; h++) {
            const int64_t first = first_source_pixel(geometry, position, d, h);
            const uint64_t width = first < 0 ? 0 : geometry->source[2];
            for (int64_t w = 0; w < (is_sliding ? 1 : geometry->size[2]); w++)
                for (int64_t i = 0, at = source_index(geometry, position, 2, w); i < count; i++, at += spacing)
                    *cells++ = (uint64_t)at < width ? x + (first + at) * pitch : padding;
        }
}

static void run_integer_depthwise(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct integer_layer *layer = &step->integer_layer;
    const struct geometry *geometry = &layer->convolution.geometry;
    const int64_t width = geometry->target[2], taps = volume(geometry->size), pitch = round_up(block.columns, LANES);
    const bool is_signed = step->x.element == INT8;
    const uint8_t zero = *(uint8_t *)region_element(layer->x_zero, buffers, 0);
    const uint8_t *x = region_element(step->x, buffers, block.column);
    struct code_run run = {
        .cells = scratch_take(&scratch, cell_table_bytes(geometry)),
        .weights = region_row(layer->convolution.weights, buffers, 0) + block.column * taps,
        .window_rows = geometry->size[0] * geometry->size[1],
        .taps = taps,
        .channels = block.columns,
        .pitch = pitch,
    };
    const uint8_t *padding = memset(scratch_take(&scratch, DEPTHWISE_COLUMNS), zero, block.columns);
    struct raw_sums raw = {scratch, pitch, block.row * width, 0, block.column, block.columns,
                           .x_zero = is_signed ? (int8_t)zero : zero};
    struct position position = target_position(geometry, raw.row);
    for (int64_t left = block.rows * width, count; left; left -= count) {
        count = smaller(RUN_PIXELS, width - position.at[2]);
        point_at_codes(step, x, &position, padding, run.cells);
        run.sums = raw.first + raw.rows * pitch;
        sum_run(slides(geometry) ? (int)geometry->stride[2] : 0, is_signed, &run);
        advance(geometry, &position, count);
        if ((raw.rows += count) * pitch >= DEPTHWISE_SUMS || count == left) {
            finish_sums(step, buffers, &raw);
            raw.row += raw.rows, raw.rows = 0;
        }
    }
}

#endif
