/* Maximum and average pooling. Windows are clipped to the source, so padding costs nothing however wide it is.
 * The grid has a row for each target pixel and a column for each channel. */
#ifndef NG_POOL_H
#define NG_POOL_H

#include "grid.h"
#include "output.h"
#include "sliding_windows.h"

enum {
    /* Enough independent chains to hide the latency of an addition. */
    POOL_VECTORS = 4,
    POOL_WIDTH = POOL_VECTORS * LANES,
    /* Sums are built from subtotals of this many cells at most, which keeps a large window's rounding error small. */
    SUBTOTAL_CELLS = 256,
};

enum pooling { POOL_AVERAGE, POOL_MAXIMUM, POOL_MAXIMUM_OF_NUMBERS };

/* The real cells of one window. */
struct cells {
    const float *first;
    int64_t count[SPATIAL_AXES], step[SPATIAL_AXES];
};

static void plan_pool(struct step *step)
{
    const struct geometry *geometry = &step->pool.geometry;
    int64_t pixels = geometry->batch * volume(geometry->target);
    double cycles = (double)pixels * divide_up(step->pool.channels, LANES) * volume(geometry->size);
    int64_t tasks = share_work(step, cycles);
    step->grid = whole_grid(1, pixels, step->pool.channels);
    split_rows(&step->grid, tasks, 1);
    split_columns(&step->grid, tasks, POOL_WIDTH);
}

/* How many of the window's cells along `axis` lie in the padding in front. */
static inline int64_t cells_in_front(const struct geometry *geometry, const struct position *position, int axis)
{
    int64_t start = source_index(geometry, position, axis, 0);
    return start < 0 ? divide_up(-start, geometry->dilation[axis]) : 0;
}

static inline struct cells real_cells(const struct geometry *geometry, const struct position *position, const float *x,
                                      int64_t pitch)
{
    struct cells cells;
    int64_t offset = 0;
    UNROLLED for (int axis = SPATIAL_AXES - 1; axis >= 0; axis--) {
        int64_t start = source_index(geometry, position, axis, 0), dilation = geometry->dilation[axis];
        int64_t room = geometry->source[axis] - start, size = geometry->size[axis];
        int64_t first = cells_in_front(geometry, position, axis);
        int64_t end = (size - 1) * dilation < room ? size : divide_up(larger(room, 0), dilation);
        if (first >= end)
            return (struct cells){.first = x};
        cells.count[axis] = end - first;
        cells.step[axis] = dilation * pitch;
        offset += (start + first * dilation) * pitch;
        pitch *= geometry->source[axis];
    }
    cells.first = x + position->image * pitch + offset;
    return cells;
}

/* How many windows from this one on are whole along the row, and so differ only in where they start; at least 1. */
static inline int64_t windows_alike(const struct geometry *geometry, const struct position *position)
{
    int64_t room = geometry->source[2] - 1 - source_index(geometry, position, 2, geometry->size[2] - 1);
    if (source_index(geometry, position, 2, 0) < 0 || room < 0)
        return 1;
    return smaller(room / geometry->stride[2] + 1, geometry->target[2] - position->at[2]);
}

TEMPLATE void maximum_of_row(enum pooling kind, vector result[], int vectors, int64_t width, const float *row,
                             int64_t count, int64_t step)
{
    for (int64_t cell = 0; cell < count; cell++)
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector x = load_part(row + cell * step, v, vectors, width);
            result[v] = kind == POOL_MAXIMUM ? maximum(result[v], x) : raised_to(result[v], x);
        }
}

TEMPLATE void sum_of_row(vector result[], int vectors, int64_t width, const float *row, int64_t count, int64_t step)
{
    for (int64_t cell = 0; cell < count;) {
        vector subtotal[POOL_VECTORS] = {0};
        for (int64_t end = smaller(cell + SUBTOTAL_CELLS, count); cell < end; cell++)
            UNROLLED for (int v = 0; v < vectors; v++)
                subtotal[v] += load_part(row + cell * step, v, vectors, width);
        UNROLLED for (int v = 0; v < vectors; v++)
            result[v] += subtotal[v];
    }
}

/* `setting` is an average's divisor, or a maximum's floor. */
TEMPLATE void pool_channels(enum pooling kind, int vectors, int64_t width, const struct cells *cells, float setting,
                            float *y, int64_t channel)
{
    vector result[POOL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++)
        result[v] = splat(kind == POOL_AVERAGE ? 0 : setting);
    for (int64_t d = 0; d < cells->count[0]; d++)
        for (int64_t h = 0; h < cells->count[1]; h++) {
            const float *row = cells->first + d * cells->step[0] + h * cells->step[1] + channel;
            if (kind == POOL_AVERAGE)
                sum_of_row(result, vectors, width, row, cells->count[2], cells->step[2]);
            else
                maximum_of_row(kind, result, vectors, width, row, cells->count[2], cells->step[2]);
        }
    UNROLLED for (int v = 0; v < vectors; v++) {
        if (kind == POOL_AVERAGE)
            result[v] /= splat(setting);
        store_part(y + channel, result[v], v, vectors, width);
    }
}

TEMPLATE void pool_pixel(enum pooling kind, const struct cells *cells, float setting, float *y, int64_t channel,
                         int64_t end)
{
    for (; channel + POOL_WIDTH <= end; channel += POOL_WIDTH)
        pool_channels(kind, POOL_VECTORS, POOL_WIDTH, cells, setting, y, channel);
    for (; channel < end; channel += LANES)
        pool_channels(kind, 1, smaller(LANES, end - channel), cells, setting, y, channel);
}

TEMPLATE void pool_block(enum pooling kind, const struct step *step, void *const *buffers, struct block block)
{
    const struct geometry *geometry = &step->pool.geometry;
    const float *x = region_row(step->x, buffers, 0), *divisors = step->pool.divisors, floor = step->pool.floor;
    int64_t image_pixels = volume(geometry->target), end = block.column + block.columns;
    struct position position = target_position(geometry, block.row);
    for (int64_t pixel = block.row, last = pixel + block.rows, count; pixel < last; pixel += count) {
        struct cells cells = real_cells(geometry, &position, x, step->x.pitch);
        count = smaller(windows_alike(geometry, &position), last - pixel);
        float *y = region_row(step->y, buffers, pixel);
        int64_t x_step = cells.count[2] ? geometry->stride[2] * step->x.pitch : 0;
        int64_t place = pixel - position.image * image_pixels;
        for (int64_t i = 0; i < count; i++, y += step->y.pitch, cells.first += x_step) {
            if (kind == POOL_AVERAGE)
                pool_pixel(kind, &cells, divisors ? divisors[place + i] : (float)step->pool.divisor, y, block.column,
                           end);
            else if (cells.count[0] == 1 && cells.count[1] == 2 && cells.count[2] == 2) /* unrolled, as the commonest */
                pool_pixel(kind, &(struct cells){cells.first, {1, 2, 2}, {0, cells.step[1], cells.step[2]}}, floor, y,
                           block.column, end);
            else
                pool_pixel(kind, &cells, floor, y, block.column, end);
        }
        advance(geometry, &position, count);
    }
}

static void run_pool(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    if (step->pool.divisors || step->pool.divisor)
        pool_block(POOL_AVERAGE, step, buffers, block);
    else if (step->pool.skips_nan)
        pool_block(POOL_MAXIMUM_OF_NUMBERS, step, buffers, block);
    else
        pool_block(POOL_MAXIMUM, step, buffers, block);
}

#endif
