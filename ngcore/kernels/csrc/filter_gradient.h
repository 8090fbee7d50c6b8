/* The derivative of a convolution by its filter: for each float of a window and each output channel, a sum over all
 * the windows. That is a product whose left operand is the source, already padded and read through offsets.
 * The grid has a layer for each group, a row for each float of a window and a column for each output. */
#ifndef NG_FILTER_GRADIENT_H
#define NG_FILTER_GRADIENT_H

#include "grid.h"
#include "matmul.h"
#include "sliding_windows.h"

enum {
    /* Every step of the sum reads another line of the source, so a slice must fit the first-level cache. */
    GRADIENT_SLICE = 128,
    GRADIENT_BLOCK_ROWS = 48 * TILE_ROWS,
};

struct gradient_scratch {
    float packed[GRADIENT_SLICE * PANEL_WIDTH];
    float sums[GRADIENT_BLOCK_ROWS * PANEL_WIDTH];
    const float *sources[GRADIENT_BLOCK_ROWS];
    int64_t offsets[GRADIENT_SLICE];
};

static void plan_filter_gradient(struct step *step)
{
    const struct convolution *convolution = &step->convolution;
    int64_t pixels = convolution->geometry.batch * volume(convolution->geometry.target);
    int64_t depth = volume(convolution->geometry.size) * convolution->inputs;
    share_work(step, product_cycles(depth, pixels, convolution->groups * divide_up(convolution->outputs, PANEL_WIDTH)));
    step->grid = whole_grid(convolution->groups, depth, convolution->outputs);
    step->grid.block_rows = even_piece(depth, GRADIENT_BLOCK_ROWS, TILE_ROWS);
    step->grid.block_columns = PANEL_WIDTH;
    split_rows(&step->grid, step->threads, TILE_ROWS);
    step->scratch_bytes = scratch_size(sizeof(struct gradient_scratch));
}

/* Where the source has cell (d, h, w) of the window at `position`, in pixels. */
static inline int64_t cell_pixel(const struct geometry *geometry, const struct position *position, int64_t d, int64_t h,
                                 int64_t w)
{
    int64_t plane = position->image * geometry->source[0] + source_index(geometry, position, 0, d);
    int64_t row = plane * geometry->source[1] + source_index(geometry, position, 1, h);
    return row * geometry->source[2] + source_index(geometry, position, 2, w);
}

static void run_filter_gradient(const struct step *step, void *const *buffers, struct block block, void *memory)
{
    const struct convolution *convolution = &step->convolution;
    const struct geometry *geometry = &convolution->geometry;
    struct gradient_scratch *scratch = memory;
    struct position position = {0};
    const float *x = region_row(step->x, buffers, 0) + block.layer * convolution->inputs;
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t cell = (block.row + row) / convolution->inputs, across = geometry->size[2], down = geometry->size[1];
        int64_t pixel = cell_pixel(geometry, &position, cell / across / down, cell / across % down, cell % across);
        scratch->sources[row] = x + pixel * step->x.pitch + (block.row + row) % convolution->inputs;
    }

    const int64_t column = block.layer * convolution->outputs + block.column;
    const struct strided gradient = {.region = convolution->weights, .column_stride = 1};
    const struct output output = output_at(step, buffers, block.row, column);
    struct slice slice = {.sources = scratch->sources, .rows = block.rows, .runs = 1, .offsets = scratch->offsets,
                          .weights = scratch->packed, .width = block.columns, .sums = scratch->sums, .output = &output};
    const int64_t pixels = geometry->batch * volume(geometry->target);
    for (int64_t pixel = 0; pixel < pixels; pixel += slice.length) {
        slice.length = smaller(GRADIENT_SLICE, pixels - pixel);
        slice.first = pixel == 0;
        slice.last = pixel + slice.length == pixels;
        for (int64_t done = 0, count; done < slice.length; done += count, advance(geometry, &position, count)) {
            count = smaller(slice.length - done, geometry->target[2] - position.at[2]);
            for (int64_t i = 0, first = cell_pixel(geometry, &position, 0, 0, 0); i < count; i++)
                scratch->offsets[done + i] = (first + i * geometry->stride[2]) * step->x.pitch;
        }
        pack_slice(scratch->packed, &gradient, region_row(gradient.region, buffers, pixel) + column, slice.length,
                   slice.width);
        multiply_slice(&slice);
    }
}

#endif
