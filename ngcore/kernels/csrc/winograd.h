/* 3x3 convolution by Winograd's F(m x m, 3 x 3), which takes (m + 2)^2 multiplications where the direct way takes
 * 9 m^2. The grid has a row for each tile of m x m target pixels, and a column for each output channel.
 *
 * A task transforms its tiles' inputs once. Then, for each group of output channels, it does one matrix product for
 * each of the (m + 2)^2 points and transforms the sums back. Only the source and the target leave its scratch. */
#ifndef NG_WINOGRAD_H
#define NG_WINOGRAD_H

#include "grid.h"
#include "lanes.h"
#include "product.h"
#include "winograd_passes.h"
#include "winograd_transforms.h"

enum {
    /* Every block reads all the weights. The further away those are, the more tiles must share each reading,
     * while fewer tiles keep the transformed input closer. */
    NEAR_WEIGHT_FLOATS = 64 * 1024, /* the second-level cache */
    FAR_WEIGHT_FLOATS = 1024 * 1024, /* beyond this, memory */
    NEAR_BLOCK_TILES = 2 * TILE_ROWS,
    MIDDLE_BLOCK_TILES = 3 * TILE_ROWS,
    FAR_BLOCK_TILES = 9 * TILE_ROWS,
};

static inline int64_t tiles_along(const struct convolution *convolution, int axis)
{
    return divide_up(convolution->geometry.target[axis], convolution->tile);
}

static inline int64_t point_count(int64_t m) { return (m + 2) * (m + 2); }

/* From one point's matrix to the next. An odd number of cache lines spreads a tile's points over the cache's sets. */
static inline int64_t point_pitch(int64_t tiles, int64_t channels)
{
    const int64_t line = CACHE_LINE / sizeof(float);
    return (divide_up(tiles * round_up(channels, LANES), line) | 1) * line;
}

static inline int64_t points_bytes(const struct convolution *convolution, int64_t tiles, int64_t channels)
{
    return point_count(convolution->tile) * point_pitch(tiles, channels) * sizeof(float);
}

static void plan_winograd(struct step *step)
{
    const struct convolution *convolution = &step->convolution;
    int64_t tiles = convolution->geometry.batch * tiles_along(convolution, 1) * tiles_along(convolution, 2);
    int64_t depth = point_count(convolution->tile) * convolution->inputs, weights = depth * convolution->outputs;
    share_work(step, product_cycles(tiles, depth, divide_up(convolution->outputs, PANEL_WIDTH)));

    struct grid *grid = &step->grid;
    *grid = whole_grid(1, tiles, convolution->outputs);
    int64_t limit = weights <= NEAR_WEIGHT_FLOATS ? NEAR_BLOCK_TILES
                    : weights <= FAR_WEIGHT_FLOATS ? MIDDLE_BLOCK_TILES
                                                   : FAR_BLOCK_TILES;
    /* Splitting the columns repeats the input's transform, so it is done only where rows are too few to share. */
    int64_t blocks = divide_up(tiles, limit);
    bool by_rows = blocks >= step->threads || convolution->outputs < 2 * WINOGRAD_COLUMNS;
    grid->block_rows = divide_up(tiles, by_rows ? round_up(blocks, step->threads) : blocks);
    if (tiles >= 8 * step->threads * limit)
        grid->block_rows = limit;
    if (!by_rows)
        split_columns(grid, step->threads, WINOGRAD_COLUMNS);
    step->scratch_bytes = points_bytes(convolution, grid->block_rows, convolution->inputs) +
                          points_bytes(convolution, grid->block_rows, WINOGRAD_COLUMNS) +
                          2 * scratch_size(round_up(convolution->inputs, LANES) * sizeof(float));
}

TEMPLATE struct output_tile nth_tile(int m, const struct convolution *convolution, int64_t number)
{
    const int64_t *target = convolution->geometry.target;
    int64_t across = tiles_along(convolution, 2), down = tiles_along(convolution, 1);
    int64_t row = number / across % down * m, column = number % across * m;
    places inside = rectangle(m, smaller(m, target[1] - row), smaller(m, target[2] - column));
    return (struct output_tile){number / across / down, row, column, .missing = inside};
}

/* Points at the tile's source pixels, row by row: at `zeros` for the padding, and where no missing output looks. */
TEMPLATE void find_cells(int m, const struct step *step, const float *x, const struct output_tile *tile,
                         const float *zeros, const float *cells[])
{
    const struct geometry *geometry = &step->convolution.geometry;
    places needed = cells_read_by(m, tile->missing);
    for (int i = 0; i < m + 2; i++)
        for (int j = 0; j < m + 2; j++, needed >>= 1) {
            int64_t row = tile->row + i - geometry->before[1], column = tile->column + j - geometry->before[2];
            bool inside = row >= 0 && row < geometry->source[1] && column >= 0 && column < geometry->source[2];
            int64_t pixel = (tile->image * geometry->source[1] + row) * geometry->source[2] + column;
            *cells++ = inside && needed & 1 ? x + pixel * step->x.pitch : zeros;
        }
}

/* Transforms one vector of channels. `cells` point at the tile's source pixels, row by row. */
TEMPLATE void transform_channels(int m, const float *const cells[], int64_t channel, int64_t width, float *to,
                                 int64_t pitch)
{
    vector halfway[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], points[MAX_POINTS];
    UNROLLED for (int i = 0; i < m + 2; i++) {
        UNROLLED for (int j = 0; j < m + 2; j++)
            line[j] = load_part(cells[i * (m + 2) + j] + channel, 0, 1, width);
        transform_input(m, line, halfway[i]);
    }
    for (int j = 0; j < m + 2; j++) {
        UNROLLED for (int i = 0; i < m + 2; i++)
            line[i] = halfway[i][j];
        transform_input(m, line, points);
        UNROLLED for (int i = 0; i < m + 2; i++, to += pitch)
            store(to, points[i]);
    }
}

/* Writes [point][register tile][channel / LANES][row][LANES], so that the products read each strictly in order.
 * False if the pass cannot be trusted. */
TEMPLATE bool transform_tiles(int m, const struct step *step, const float *x, struct output_tile tiles[], int64_t count,
                              const float *zeros, const float *gains, float *transformed)
{
    int64_t inputs = step->convolution.inputs, pitch = point_pitch(count, inputs);
    bool is_finite = true;
    for (int64_t first = 0, height; first < count; first += height) {
        height = tile_height(count - first);
        for (int64_t tile = 0; tile < height; tile++) {
            const float *cells[MAX_POINTS * MAX_POINTS];
            find_cells(m, step, x, &tiles[first + tile], zeros, cells);
            float *to = transformed + first * round_up(inputs, LANES) + tile * LANES;
            int64_t channel = 0;
            for (; channel + LANES <= inputs; channel += LANES, to += height * LANES)
                transform_channels(m, cells, channel, LANES, to, pitch);
            if (channel < inputs)
                transform_channels(m, cells, channel, inputs - channel, to, pitch);
            is_finite &= choose_outputs(m, &tiles[first + tile], cells, gains, inputs);
        }
    }
    return is_finite;
}

/* One register tile of sums, for one point and one panel. Its rows go to `sums`, WINOGRAD_COLUMNS apart. */
TEMPLATE void multiply_points(int rows, const float *points, const float *weights, int64_t depth, float *sums,
                              struct lookahead *ahead)
{
    vector tile[TILE_ROWS][TILE_VECTORS];
    FOR_TILE(r, rows, v, TILE_VECTORS)
        tile[r][v] = splat(0);
    uintptr_t address = ahead->address, step = ahead->step;
    for (const float *end = points + rows * depth; points < end; points += rows * LANES) {
        const float *sources[TILE_ROWS];
        UNROLLED for (int r = 0; r < rows; r++)
            sources[r] = points + r * LANES;
        PASSES for (int64_t k = 0; k < LANES; k += PASS_DEPTH, address += step) {
            prefetch_weights(address, step);
            UNROLLED for (int i = 0; i < PASS_DEPTH; i++, weights += PANEL_WIDTH)
                accumulate(tile, rows, TILE_VECTORS, sources, k + i, weights);
        }
    }
    ahead->address = address;
    FOR_TILE(r, rows, v, TILE_VECTORS)
        store(sums + r * WINOGRAD_COLUMNS + v * LANES, tile[r][v]);
}

typedef void points_function(const float *, const float *, int64_t, float *, struct lookahead *);

#define DEFINE_POINTS(rows, unused)                                                                              \
    static void multiply_points_##rows(const float *points, const float *weights, int64_t depth, float *sums,    \
                                       struct lookahead *ahead)                                                  \
    {                                                                                                            \
        multiply_points(rows, points, weights, depth, sums, ahead);                                              \
    }
#define LIST_POINTS(rows, unused) multiply_points_##rows,

EACH_HEIGHT(DEFINE_POINTS, 0)
static points_function *const POINTS_FUNCTIONS[TILE_ROWS] = {EACH_HEIGHT(LIST_POINTS, 0)};

/* All the products for one group of `columns` output channels, whose weights are [point][panel][depth][PANEL_WIDTH]. */
static void multiply_group(int64_t points, int64_t tiles, int64_t depth, int64_t columns, const float *transformed,
                           const float *weights, float *sums)
{
    int64_t panel_floats = depth * PANEL_WIDTH, pitch = point_pitch(tiles, depth);
    int64_t sums_pitch = point_pitch(tiles, WINOGRAD_COLUMNS);
    struct lookahead ahead = {.step = lookahead_step(tiles)};
    for (int64_t point = 0; point < points; point++, transformed += pitch, sums += sums_pitch)
        for (int64_t column = 0; column < columns; column += PANEL_WIDTH, weights += panel_floats) {
            ahead.address = (uintptr_t)(weights + panel_floats);
            for (int64_t tile = 0, height; tile < tiles; tile += height) {
                height = tile_height(tiles - tile);
                POINTS_FUNCTIONS[height - 1](transformed + tile * depth, weights, depth,
                                             sums + tile * WINOGRAD_COLUMNS + column, &ahead);
            }
        }
}

/* Turns one vector of sums into the pixels of a tile that are `due`. */
TEMPLATE void restore_channels(int m, const float *sums, int64_t pitch, places due, int64_t width,
                               const struct output *output, int64_t target_width, int64_t channel)
{
    vector halfway[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], pixels[MAX_POINTS];
    UNROLLED for (int j = 0; j < m + 2; j++) {
        UNROLLED for (int i = 0; i < m + 2; i++, sums += pitch)
            line[i] = load(sums);
        transform_output(m, line, halfway[j]);
    }
    for (int i = 0; due; i++, due >>= m + 2) {
        UNROLLED for (int j = 0; j < m + 2; j++)
            line[j] = halfway[j][i];
        transform_output(m, line, pixels);
        vector tile[TILE_ROWS][TILE_VECTORS];
        UNROLLED for (int j = 0; j < m; j++)
            tile[j][0] = pixels[j];
        if (!(~due & rectangle(m, 1, m))) {
            finish_tile(tile, m, 1, width, output, i * target_width, channel);
            continue;
        }
        UNROLLED for (int j = 0; j < m; j++)
            if (due >> j & 1)
                finish_tile(tile + j, 1, 1, width, output, i * target_width + j, channel);
    }
}

/* For the `columns` output channels from `column` on. */
TEMPLATE void restore_tiles(int m, const struct step *step, void *const *buffers, const struct output_tile tiles[],
                            int64_t count, int64_t column, int64_t columns, const float *sums)
{
    const int64_t *target = step->convolution.geometry.target;
    int64_t pitch = point_pitch(count, WINOGRAD_COLUMNS);
    for (const struct output_tile *tile = tiles; tile < tiles + count; tile++, sums += WINOGRAD_COLUMNS) {
        int64_t pixel = (tile->image * target[1] + tile->row) * target[2] + tile->column, channel = 0;
        const struct output output = output_at(step, buffers, pixel, column);
        for (; channel + LANES <= columns; channel += LANES)
            restore_channels(m, sums + channel, pitch, tile->due, LANES, &output, target[2], channel);
        if (channel < columns)
            restore_channels(m, sums + channel, pitch, tile->due, columns - channel, &output, target[2], channel);
    }
}

/* Moves the tiles that need another pass to the front, and counts them. */
static inline int64_t keep_unfinished(struct output_tile tiles[], int64_t count)
{
    int64_t kept = 0;
    for (int64_t tile = 0; tile < count; tile++)
        if (tiles[tile].missing &= ~tiles[tile].due)
            tiles[kept++] = tiles[tile];
    return kept;
}

/* Adds up the panels' gains, which lie behind the weights. */
static inline const float *total_gains(const struct convolution *convolution, const float *weights, float *gains)
{
    int64_t depth = round_up(convolution->inputs, LANES), panels = divide_up(convolution->outputs, PANEL_WIDTH);
    const float *by_panel = weights + panels * PANEL_WIDTH * point_count(convolution->tile) * depth;
    for (int64_t channel = 0; channel < depth; channel += LANES) {
        vector total = splat(0);
        for (int64_t panel = 0; panel < panels; panel++)
            total += load(by_panel + panel * depth + channel);
        store(gains + channel, total);
    }
    return gains;
}

TEMPLATE void winograd_block(int m, const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct convolution *convolution = &step->convolution;
    const float *x = region_row(step->x, buffers, 0), *weights = region_row(convolution->weights, buffers, 0);
    int64_t depth = round_up(convolution->inputs, LANES), end = block.column + block.columns;
    float *transformed = scratch_take(&scratch, points_bytes(convolution, block.rows, convolution->inputs));
    float *sums = scratch_take(&scratch, points_bytes(convolution, block.rows, WINOGRAD_COLUMNS));
    const float *gains = total_gains(convolution, weights, scratch_take(&scratch, depth * sizeof(float)));
    const float *zeros = memset(scratch, 0, depth * sizeof(float));

    struct output_tile tiles[FAR_BLOCK_TILES];
    for (int64_t tile = 0; tile < block.rows; tile++)
        tiles[tile] = nth_tile(m, convolution, block.row + tile);
    for (int64_t count = block.rows; count; count = keep_unfinished(tiles, count)) {
        /* The transforms turn an infinity into NaN, even in its own windows, so the caller must then start again. */
        if (!transform_tiles(m, step, x, tiles, count, zeros, gains, transformed))
            __atomic_store(region_row(convolution->alarm, buffers, 0), &(float){1}, __ATOMIC_RELAXED);
        for (int64_t column = block.column; column < end; column += WINOGRAD_COLUMNS) {
            int64_t columns = smaller(WINOGRAD_COLUMNS, end - column);
            multiply_group(point_count(m), count, depth, columns, transformed,
                           weights + column * point_count(m) * depth, sums);
            restore_tiles(m, step, buffers, tiles, count, column, columns, sums);
        }
    }
}

static void run_winograd(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    if (step->convolution.tile == 2)
        winograd_block(2, step, buffers, block, scratch);
    else
        winograd_block(4, step, buffers, block, scratch);
}

#endif
