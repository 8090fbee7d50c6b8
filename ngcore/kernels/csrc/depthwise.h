/* Convolution with one input channel in each group. Lanes run over the output channels of all groups.
 * The grid has a row for each target pixel and a column for each output channel. */
#ifndef NG_DEPTHWISE_H
#define NG_DEPTHWISE_H

#include "depthwise_3x3.h"
#include "grid.h"
#include "output.h"
#include "sliding_windows.h"

/* Long enough to spread the cost of starting a table, short enough for it to stay in the first-level cache. */
enum { DEPTHWISE_BLOCK_ROWS = 20 * TILE_ROWS };

struct depthwise {
    const float *const *sources; /* [taps][rows] */
    int64_t rows, taps, multiplier;
    const float *weights; /* [panel][taps][PANEL_WIDTH] */
    struct output output;
};

static inline struct windows depthwise_windows(const struct step *step)
{
    return (struct windows){&step->convolution.geometry, step->x.pitch, step->convolution.groups};
}

static void plan_depthwise(struct step *step)
{
    const struct convolution *convolution = &step->convolution;
    int64_t pixels = convolution->geometry.batch * volume(convolution->geometry.target);
    int64_t channels = convolution->groups * convolution->outputs;
    int64_t tasks = share_work(step, (double)pixels * divide_up(channels, LANES) * volume(convolution->geometry.size));
    if (is_3x3(convolution))
        return plan_3x3(step, tasks);

    step->grid = whole_grid(1, pixels, channels);
    step->grid.block_rows = even_piece(pixels, DEPTHWISE_BLOCK_ROWS, TILE_ROWS);
    split_rows(&step->grid, tasks, TILE_ROWS);
    split_columns(&step->grid, tasks, 16 * PANEL_WIDTH);

    struct windows windows = depthwise_windows(step);
    step->scratch_bytes = windows_scratch(&windows, step->grid.block_rows);
}

TEMPLATE vector gather(const float *from, const int64_t indices[LANES])
{
    float lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = from[indices[lane]];
    return load(lanes);
}

/* `inputs` gives each lane's input channel, or is NULL where that is its output channel. */
TEMPLATE void depthwise_tile(int rows, int vectors, int64_t width, const int64_t *inputs, const struct depthwise *job,
                             int64_t row, int64_t channel)
{
    vector tile[TILE_ROWS][TILE_VECTORS];
    FOR_TILE(r, rows, v, vectors)
        tile[r][v] = splat(0);
    const float *weights = job->weights + channel / PANEL_WIDTH * PANEL_WIDTH * job->taps + channel % PANEL_WIDTH;
    for (int64_t tap = 0; tap < job->taps; tap++, weights += PANEL_WIDTH) {
        const float *const *sources = job->sources + tap * job->rows + row;
        FOR_TILE(r, rows, v, vectors) {
            vector x = inputs ? gather(sources[r], inputs) : load_part(sources[r] + channel, v, vectors, width);
            tile[r][v] = multiply_add(x, load(weights + v * LANES), tile[r][v]);
        }
    }
    finish_tile(tile, rows, vectors, width, &job->output, row, channel);
}

TEMPLATE void depthwise_rows(int rows, const struct depthwise *job, int64_t row, int64_t channel, int64_t end)
{
    if (job->multiplier == 1) {
        for (; channel + PANEL_WIDTH <= end; channel += PANEL_WIDTH)
            depthwise_tile(rows, TILE_VECTORS, PANEL_WIDTH, NULL, job, row, channel);
        for (; channel < end; channel += LANES)
            depthwise_tile(rows, 1, smaller(LANES, end - channel), NULL, job, row, channel);
        return;
    }
    for (; channel < end; channel += LANES) {
        int64_t inputs[LANES];
        for (int lane = 0; lane < LANES; lane++)
            inputs[lane] = smaller(channel + lane, end - 1) / job->multiplier;
        depthwise_tile(rows, 1, smaller(LANES, end - channel), inputs, job, row, channel);
    }
}

static void run_depthwise(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    if (is_3x3(&step->convolution))
        return run_3x3(step, buffers, block, scratch);
    struct windows windows = depthwise_windows(step);
    struct depthwise job = {
        .sources = point_at_windows(&windows, region_row(step->x, buffers, 0), block, scratch),
        .rows = block.rows,
        .taps = cell_count(&windows),
        .multiplier = step->convolution.outputs,
        .weights = region_row(step->convolution.weights, buffers, 0),
        .output = output_at(step, buffers, block.row, 0),
    };
    /* Channels are the inner loop: the step is bound by memory, and this walks it in order. */
    int64_t row = 0, end = block.column + block.columns;
    for (; row + TILE_ROWS <= block.rows; row += TILE_ROWS)
        depthwise_rows(TILE_ROWS, &job, row, block.column, end);
    for (; row < block.rows; row++)
        depthwise_rows(1, &job, row, block.column, end);
}

#endif
