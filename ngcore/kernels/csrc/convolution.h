/* Dense and grouped convolution as an indirect matrix product. The grid has a layer for each group, a row for
 * each target pixel and a column for each of the group's output channels. */
#ifndef NG_CONVOLUTION_H
#define NG_CONVOLUTION_H

#include "gathering.h"
#include "grid.h"
#include "matvec.h"
#include "product.h"
#include "sliding_windows.h"

enum {
    /* A block's source pixels are read once for each panel, so they should stay in the second-level cache. */
    SOURCE_BLOCK_FLOATS = 64 * 1024,
    /* The weights are read once for each block. Large ones come from memory, which many rows must pay for. */
    MIN_BLOCK_ROWS = 10 * TILE_ROWS,
    MAX_BLOCK_ROWS = 36 * TILE_ROWS,
    /* Small ones stay in the cache. Then short blocks are better: their target rows are completed sooner. */
    SMALL_FILTER_FLOATS = 48 * 1024,
    SHORT_BLOCK_ROWS = 6 * TILE_ROWS,
    /* Gathering has more to set up for each block. */
    GATHERED_BLOCK_ROWS = 20 * TILE_ROWS,
};

static inline struct windows convolution_windows(const struct step *step)
{
    return (struct windows){&step->convolution.geometry, step->x.pitch, step->convolution.inputs};
}

static inline int64_t sums_bytes(int64_t rows) { return rows * PANEL_WIDTH * sizeof(float); }

static void plan_convolution(struct step *step)
{
    const struct convolution *convolution = &step->convolution;
    int64_t pixels = convolution->geometry.batch * volume(convolution->geometry.target);
    int64_t depth = volume(convolution->geometry.size) * convolution->inputs;
    int64_t panels = convolution->groups * divide_up(convolution->outputs, PANEL_WIDTH);
    int64_t tasks = share_work(step, product_cycles(pixels, depth, panels));

    struct windows windows = convolution_windows(step);
    struct grid *grid = &step->grid;
    *grid = whole_grid(convolution->groups, pixels, convolution->outputs);
    if (depth * convolution->outputs <= SMALL_FILTER_FLOATS) {
        grid->block_rows =
            even_piece(pixels, is_gathered(&windows) ? GATHERED_BLOCK_ROWS : SHORT_BLOCK_ROWS, TILE_ROWS);
    } else {
        int64_t cached_rows = smaller(SOURCE_BLOCK_FLOATS / convolution->inputs, MAX_BLOCK_ROWS);
        grid->block_rows = even_piece(pixels, larger(cached_rows, MIN_BLOCK_ROWS), TILE_ROWS);
    }
    split_columns(grid, tasks, pixels == 1 ? ROW_COLUMNS : PANEL_WIDTH);
    split_rows(grid, tasks, 4 * TILE_ROWS);
    /* Threads take tasks from opposite ends, so this has them share out the larger of filter and image. */
    grid->columns_first = depth * convolution->outputs > pixels * (convolution->inputs + convolution->outputs);

    step->scratch_bytes = scratch_size(sums_bytes(grid->block_rows)) +
                          (is_gathered(&windows) ? gathering_scratch : windows_scratch)(&windows, grid->block_rows);
}

static void run_convolution(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct convolution *convolution = &step->convolution;
    struct windows windows = convolution_windows(step);
    float *sums = scratch_take(&scratch, sums_bytes(block.rows));
    const float *x = region_row(step->x, buffers, 0) + block.layer * convolution->inputs;
    struct gathered gathered = {0};
    if (is_gathered(&windows))
        gathered = gather_windows(&windows, x, block, scratch);
    const float *const *table = gathered.offsets ? gathered.firsts : point_at_windows(&windows, x, block, scratch);

    /* A run is a cell's channels, or a whole gathered window. A slice is several runs or a piece of one.
     * Either way the weights are read strictly in order. */
    int64_t runs = gathered.offsets ? 1 : cell_count(&windows), length = cell_count(&windows) * windows.channels / runs;
    int64_t piece = slice_length(length), slice_runs = even_piece(runs, larger(SLICE_DEPTH / length, 1), 1);
    int64_t columns_before = block.layer * round_up(convolution->outputs, PANEL_WIDTH) + block.column;

    struct output output;
    struct slice slice = {.offsets = gathered.offsets, .rows = block.rows, .sums = sums, .output = &output};
    slice.weights = region_row(convolution->weights, buffers, 0) + columns_before * runs * length;
    int64_t column = block.column, end = column + block.columns;
    for (; block.rows == 1 && cell_count(&windows) == 1 && column + ROW_COLUMNS <= end; column += ROW_COLUMNS) {
        output = output_at(step, buffers, block.row, block.layer * convolution->outputs + column);
        multiply_row(table[0], length, slice.weights, &output);
        slice.weights += length * ROW_COLUMNS;
    }
    for (; column < end; column += PANEL_WIDTH) {
        output = output_at(step, buffers, block.row, block.layer * convolution->outputs + column);
        slice.width = smaller(PANEL_WIDTH, end - column);
        for (int64_t run = 0; run < runs; run += slice_runs)
            for (slice.start = 0; slice.start < length; slice.start += piece) {
                slice.sources = table + run * block.rows;
                slice.runs = smaller(slice_runs, runs - run);
                slice.length = smaller(piece, length - slice.start);
                slice.first = run == 0 && slice.start == 0;
                slice.last = run + slice.runs == runs && slice.start + slice.length == length;
                multiply_slice(&slice);
                slice.weights += slice.runs * slice.length * PANEL_WIDTH;
            }
    }
}

#endif
