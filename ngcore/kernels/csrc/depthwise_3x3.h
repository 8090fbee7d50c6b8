/* Depthwise convolution with 3x3 windows and a stride of 1 or 2 along the rows, which is most of a mobile network's.
 * Neighbouring windows share their cells, so each is loaded once for a run of targets, and needs no table.
 * The grid has a row for each row of the target images, and a column for each channel. */
#ifndef NG_DEPTHWISE_3X3_H
#define NG_DEPTHWISE_3X3_H

#include "grid.h"
#include "output.h"
#include "sliding_windows.h"

/* Divides the usual widths, from 7 to 224. With a row of weights, its sums fit in 16 registers. */
enum { RUN_PIXELS = 7 };

static inline bool is_3x3(const struct convolution *convolution)
{
    const struct geometry *geometry = &convolution->geometry;
    bool is_flat = geometry->source[0] == 1 && geometry->target[0] == 1 && geometry->before[0] == 0;
    return is_flat && geometry->size[0] == 1 && geometry->size[1] == 3 && geometry->size[2] == 3 &&
           geometry->stride[2] <= 2 && geometry->dilation[2] == 1 && geometry->target[2] >= RUN_PIXELS &&
           convolution->outputs == 1 && convolution->groups % LANES == 0;
}

static void plan_3x3(struct step *step, int64_t tasks)
{
    const struct convolution *convolution = &step->convolution;
    step->grid = whole_grid(1, convolution->geometry.batch * convolution->geometry.target[1], convolution->groups);
    split_rows(&step->grid, tasks, 1);
    step->scratch_bytes = scratch_size(convolution->groups * sizeof(float));
}

/* `skipped` of the run's first targets are left alone: an earlier run has stored them, perhaps over their residual. */
TEMPLATE void convolve_run(int stride, const float *const cells[3][2 * RUN_PIXELS + 1], const float *weights,
                           int64_t channels, const struct output *output, int64_t pixel, int64_t skipped)
{
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        const float *taps = weights + channel / PANEL_WIDTH * PANEL_WIDTH * 9 + channel % PANEL_WIDTH;
        vector sums[RUN_PIXELS][TILE_VECTORS];
        UNROLLED for (int i = 0; i < RUN_PIXELS; i++)
            sums[i][0] = splat(0);
        ROLLED for (int h = 0; h < 3; h++, taps += 3 * PANEL_WIDTH) {
            const vector w[3] = {load(taps), load(taps + PANEL_WIDTH), load(taps + 2 * PANEL_WIDTH)};
            _Pragma("GCC unroll 16") for (int cell = 0; cell < (RUN_PIXELS - 1) * stride + 3; cell++) {
                vector x = load(cells[h][cell] + channel);
                UNROLLED for (int tap = 0; tap < 3; tap++)
                    if (cell >= tap && (cell - tap) % stride == 0 && (cell - tap) / stride < RUN_PIXELS)
                        sums[(cell - tap) / stride][0] = multiply_add(x, w[tap], sums[(cell - tap) / stride][0]);
            }
        }
        if (!skipped) {
            finish_tile(sums, RUN_PIXELS, 1, LANES, output, pixel, channel);
            continue;
        }
        UNROLLED for (int i = 1; i < RUN_PIXELS; i++)
            if (i >= skipped)
                finish_tile(sums + i, 1, 1, LANES, output, pixel + i, channel);
    }
}

static void run_3x3(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct convolution *convolution = &step->convolution;
    const struct geometry *geometry = &convolution->geometry;
    const struct windows windows = {geometry, step->x.pitch, convolution->groups};
    const struct output output = output_at(step, buffers, 0, 0);
    const float *x = region_row(step->x, buffers, 0), *zeros = memset(scratch, 0, windows.channels * sizeof(float));
    const float *weights = region_row(convolution->weights, buffers, 0);
    const int64_t width = geometry->target[2], stride = geometry->stride[2];
    struct position position = target_position(geometry, block.row * width);
    for (int64_t row = block.row; row < block.row + block.rows; row++, advance(geometry, &position, width))
        for (int64_t done = 0; done < width; done += RUN_PIXELS) {
            /* The last run steps back to be whole. */
            int64_t first = smaller(done, width - RUN_PIXELS), start = first * stride - geometry->before[2];
            const float *cells[3][2 * RUN_PIXELS + 1];
            for (int h = 0; h < 3; h++)
                point_along_row(&windows, source_row(&windows, x, &position, 0, h), start, 1,
                                (RUN_PIXELS - 1) * stride + 3, cells[h], zeros);
            if (stride == 1)
                convolve_run(1, cells, weights, windows.channels, &output, row * width + first,
                             done - first);
            else
                convolve_run(2, cells, weights, windows.channels, &output, row * width + first,
                             done - first);
        }
}

#endif
