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
                          scratch_size(convolution->inputs * sizeof(float));
}

/* A tile's image, and its first target pixel there. */
struct corner {
    int64_t image, row, column;
};

static inline struct corner tile_corner(const struct convolution *convolution, int64_t tile)
{
    int64_t across = tiles_along(convolution, 2), down = tiles_along(convolution, 1);
    return (struct corner){tile / across / down, tile / across % down * convolution->tile,
                           tile % across * convolution->tile};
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

/* Writes [point][register tile][channel / LANES][row][LANES], so that the products read each strictly in order. */
TEMPLATE void transform_tiles(int m, const struct step *step, const float *x, struct block block, const float *zeros,
                              float *transformed)
{
    const struct convolution *convolution = &step->convolution;
    const struct geometry *geometry = &convolution->geometry;
    int64_t inputs = convolution->inputs, pitch = point_pitch(block.rows, inputs);
    for (int64_t first = 0, height; first < block.rows; first += height) {
        height = tile_height(block.rows - first);
        for (int64_t tile = 0; tile < height; tile++) {
            struct corner corner = tile_corner(convolution, block.row + first + tile);
            const float *cells[MAX_POINTS * MAX_POINTS];
            for (int i = 0; i < m + 2; i++)
                for (int j = 0; j < m + 2; j++) {
                    int64_t row = corner.row + i - geometry->before[1],
                            column = corner.column + j - geometry->before[2];
                    bool inside = row >= 0 && row < geometry->source[1] && column >= 0 && column < geometry->source[2];
                    int64_t pixel = (corner.image * geometry->source[1] + row) * geometry->source[2] + column;
                    cells[i * (m + 2) + j] = inside ? x + pixel * step->x.pitch : zeros;
                }
            float *to = transformed + first * round_up(inputs, LANES) + tile * LANES;
            int64_t channel = 0;
            for (; channel + LANES <= inputs; channel += LANES, to += height * LANES)
                transform_channels(m, cells, channel, LANES, to, pitch);
            if (channel < inputs)
                transform_channels(m, cells, channel, inputs - channel, to, pitch);
        }
    }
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

/* Turns one vector of sums into the `rows` x `columns` pixels of a tile that lie inside the target.
 * Gives a vector that is NaN wherever one of them is not finite. */
TEMPLATE vector restore_channels(int m, const float *sums, int64_t pitch, int64_t rows, int64_t columns, int64_t width,
                                 const struct output *output, int64_t target_width, int64_t channel)
{
    vector halfway[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], pixels[MAX_POINTS], suspect = splat(0);
    UNROLLED for (int j = 0; j < m + 2; j++) {
        UNROLLED for (int i = 0; i < m + 2; i++, sums += pitch)
            line[i] = load(sums);
        transform_output(m, line, halfway[j]);
    }
    for (int i = 0; i < rows; i++) {
        UNROLLED for (int j = 0; j < m + 2; j++)
            line[j] = halfway[j][i];
        transform_output(m, line, pixels);
        vector tile[TILE_ROWS][TILE_VECTORS], total = pixels[0];
        UNROLLED for (int j = 0; j < m; j++)
            tile[j][0] = pixels[j], total = j ? total + pixels[j] : total;
        suspect = multiply_add(total, splat(0), suspect);
        if (columns == m) {
            finish_tile(tile, m, 1, width, output, i * target_width, channel);
            continue;
        }
        UNROLLED for (int j = 0; j < m - 1; j++)
            if (j < columns)
                finish_tile(tile + j, 1, 1, width, output, i * target_width + j, channel);
    }
    return suspect;
}

TEMPLATE bool restore_tiles(int m, const struct step *step, float *const *buffers, struct block block,
                            const float *sums)
{
    const int64_t *target = step->convolution.geometry.target;
    int64_t pitch = point_pitch(block.rows, WINOGRAD_COLUMNS);
    vector suspect = splat(0);
    for (int64_t tile = 0; tile < block.rows; tile++, sums += WINOGRAD_COLUMNS) {
        struct corner corner = tile_corner(&step->convolution, block.row + tile);
        int64_t rows = smaller(m, target[1] - corner.row), columns = smaller(m, target[2] - corner.column);
        int64_t pixel = (corner.image * target[1] + corner.row) * target[2] + corner.column, channel = 0;
        const struct output output = output_at(step, buffers, pixel, block.column);
        for (; channel + LANES <= block.columns; channel += LANES)
            suspect += restore_channels(m, sums + channel, pitch, rows, columns, LANES, &output, target[2], channel);
        if (channel < block.columns)
            suspect += restore_channels(m, sums + channel, pitch, rows, columns, block.columns - channel, &output,
                                        target[2], channel);
    }
    return sum_of_lanes(suspect) == 0;
}

TEMPLATE void winograd_block(int m, const struct step *step, float *const *buffers, struct block block, void *scratch)
{
    const struct convolution *convolution = &step->convolution;
    float *transformed = scratch_take(&scratch, points_bytes(convolution, block.rows, convolution->inputs));
    float *sums = scratch_take(&scratch, points_bytes(convolution, block.rows, WINOGRAD_COLUMNS));
    const float *zeros = memset(scratch, 0, convolution->inputs * sizeof(float));
    transform_tiles(m, step, region_row(step->x, buffers, 0), block, zeros, transformed);

    int64_t depth = round_up(convolution->inputs, LANES);
    for (int64_t end = block.column + block.columns; block.column < end; block.column += WINOGRAD_COLUMNS) {
        block.columns = smaller(WINOGRAD_COLUMNS, end - block.column);
        const float *weights = region_row(convolution->weights, buffers, 0) + block.column * point_count(m) * depth;
        multiply_group(point_count(m), block.rows, depth, block.columns, transformed, weights, sums);
        /* The transforms spread an infinity or a NaN over the whole tile, so the caller must then start again. */
        if (!restore_tiles(m, step, buffers, block, sums))
            __atomic_store(region_row(convolution->alarm, buffers, 0), &(float){1}, __ATOMIC_RELAXED);
    }
}

static void run_winograd(const struct step *step, float *const *buffers, struct block block, void *scratch)
{
    if (step->convolution.tile == 2)
        winograd_block(2, step, buffers, block, scratch);
    else
        winograd_block(4, step, buffers, block, scratch);
}

#endif
