/* The reverse of pooling: each window adds values to its cells of an image. Windows overlap, so one task has a whole
 * image. The grid has a layer for each image and a column for each channel. */
#ifndef NG_SPREAD_H
#define NG_SPREAD_H

#include "lanes.h"
#include "pool.h"

static void plan_spread(struct step *step)
{
    const struct spread *spread = &step->spread;
    const struct geometry *geometry = &spread->geometry;
    double cells = (double)geometry->batch * volume(geometry->target) * volume(geometry->size);
    share_work(step, 3 * cells * divide_up(spread->channels, LANES));
    step->grid = whole_grid(geometry->batch, 1, spread->channels);
    split_columns(&step->grid, step->threads, CACHE_LINE / sizeof(float));
}

#define FOR_CELLS(cells, d, h, w)                     \
    for (int64_t d = 0; d < (cells).count[0]; d++)     \
        for (int64_t h = 0; h < (cells).count[1]; h++) \
            for (int64_t w = 0; w < (cells).count[2]; w++)

static inline int64_t cell_offset(const struct cells *cells, int64_t d, int64_t h, int64_t w)
{
    return d * cells->step[0] + h * cells->step[1] + w * cells->step[2];
}

TEMPLATE void add_to(float *y, vector x, int64_t width) { store_part(y, load_part(y, 0, 1, width) + x, 0, 1, width); }

/* `y` and `image` point at the window's first real cell. As in NumPy's argmax, a NaN beats every number. */
TEMPLATE void add_to_maximum(const struct cells *cells, const float *image, float *y, vector value, int64_t width)
{
    vector largest = splat(-INFINITY);
    FOR_CELLS(*cells, d, h, w)
        largest = maximum(largest, load_part(image + cell_offset(cells, d, h, w), 0, 1, width));
    FOR_CELLS(*cells, d, h, w) {
        vector cell = load_part(image + cell_offset(cells, d, h, w), 0, 1, width);
        integers wins = (cell == largest) | (cell != cell);
        add_to(y + cell_offset(cells, d, h, w), where_only(wins, value), width);
        value = without(wins, value);
    }
}

TEMPLATE void spread_channels(const struct spread *spread, const struct cells *cells, const int64_t skipped[],
                              const float *x, const float *image, float *y, int64_t width)
{
    const int64_t *size = spread->geometry.size;
    if (image)
        return add_to_maximum(cells, image, y, load_part(x, 0, 1, width), width);
    FOR_CELLS(*cells, d, h, w) {
        int64_t cell = ((skipped[0] + d) * size[1] + skipped[1] + h) * size[2] + skipped[2] + w;
        add_to(y + cell_offset(cells, d, h, w), load_part(x + cell * spread->cell_pitch, 0, 1, width), width);
    }
}

static void run_spread(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    const struct spread *spread = &step->spread;
    const struct geometry *geometry = &spread->geometry;
    float *const y = region_row(step->y, buffers, 0) + block.column;
    const bool has_image = spread->image.buffer != NO_BUFFER;
    const float *image = has_image ? region_row(spread->image, buffers, 0) + block.column : NULL;
    const int64_t pixels = volume(geometry->source), windows = volume(geometry->target), pitch = spread->channels;
    if (block.columns == pitch)
        memset(y + block.layer * pixels * pitch, 0, pixels * pitch * sizeof(float));
    else
        for (int64_t pixel = block.layer * pixels; pixel < (block.layer + 1) * pixels; pixel++)
            memset(y + pixel * pitch, 0, block.columns * sizeof(float));

    struct position position = target_position(geometry, block.layer * windows);
    for (int64_t window = 0; window < windows; window++, advance(geometry, &position, 1)) {
        const struct cells cells = real_cells(geometry, &position, y, pitch);
        int64_t skipped[SPATIAL_AXES], at = cells.first - y, channel = 0;
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            skipped[axis] = cells_in_front(geometry, &position, axis);
        const float *x = region_row(step->x, buffers, block.layer * windows + window) + block.column;
        for (; channel + LANES <= block.columns; channel += LANES)
            spread_channels(spread, &cells, skipped, x + channel, image ? image + at + channel : NULL, y + at + channel,
                            LANES);
        if (channel < block.columns)
            spread_channels(spread, &cells, skipped, x + channel, image ? image + at + channel : NULL, y + at + channel,
                            block.columns - channel);
    }
}

#endif
