/* Dense and grouped convolution of 8-bit codes with 8-bit weights, in exact int32 sums. The windows of a block are
 * copied side by side, which costs little at a byte each, and are then rows of a plain product.
 * The grid is convolution.h's. The weights are signed, and lie as [group][panel][depth / 4][lane][4]. */
#ifndef NG_INTEGER_CONVOLUTION_H
#define NG_INTEGER_CONVOLUTION_H

#include "grid.h"
#include "integer_output.h"
#include "sliding_windows.h"

enum {
    DOT_BYTES = 4,
    DOT_STEP_BYTES = DOT_BYTES * PANEL_WIDTH,
    /* A block's windows are read once for each panel, and its sums should stay in the first-level cache. */
    WINDOW_BLOCK_BYTES = 256 * 1024,
    MAX_INTEGER_ROWS = 12 * TILE_ROWS,
    /* Short runs are copied in one piece of this size, which spills into the place of the next. */
    SPILLED_BYTES = 32,
};

static inline int64_t window_bytes(const struct convolution *convolution)
{
    return volume(convolution->geometry.size) * convolution->inputs;
}

static inline int64_t window_pitch(const struct convolution *convolution)
{
    return round_up(window_bytes(convolution), DOT_BYTES);
}

static inline int64_t gathered_bytes(const struct convolution *convolution, int64_t rows)
{
    return rows * window_pitch(convolution) + SPILLED_BYTES;
}

static inline int64_t window_rows_bytes(const struct geometry *geometry)
{
    return geometry->size[0] * geometry->size[1] * sizeof(uint8_t *);
}

static inline int64_t raw_sums_bytes(int64_t rows) { return (rows + TILE_ROWS) * PANEL_WIDTH * sizeof(int32_t); }

static void plan_integer_convolution(struct step *step)
{
    const struct convolution *convolution = &step->integer_layer.convolution;
    int64_t pixels = convolution->geometry.batch * volume(convolution->geometry.target);
    int64_t depth = window_pitch(convolution), vectors = convolution->groups * divide_up(convolution->outputs, LANES);
    int64_t tasks = share_work(step, (double)larger(pixels, TILE_ROWS) * (double)vectors * (double)(depth / 8 + 4));
    struct grid *grid = &step->grid;
    *grid = whole_grid(convolution->groups, pixels, convolution->outputs);
    int64_t cached_rows = larger(WINDOW_BLOCK_BYTES / depth, 9 * TILE_ROWS);
    grid->block_rows = even_piece(pixels, smaller(cached_rows, MAX_INTEGER_ROWS), TILE_ROWS);
    /* Every block of columns gathers the windows again, so there are fewer tasks than usual. */
    split_columns(grid, step->threads == 1 ? tasks : divide_up(tasks, 2), PANEL_WIDTH);
    split_rows(grid, step->threads, 2 * TILE_ROWS);
    grid->columns_first = depth * convolution->outputs > pixels * (convolution->inputs + convolution->outputs);
    step->scratch_bytes = scratch_size(raw_sums_bytes(grid->block_rows)) +
                          scratch_size(grid->block_rows * sizeof(int32_t)) +
                          scratch_size(window_rows_bytes(&convolution->geometry)) +
                          scratch_size(gathered_bytes(convolution, grid->block_rows));
}

/* One row of a window that does not lie in one piece, or not wholly in the source. `row` is NULL in the padding. */
static void gather_cells(const struct step *step, uint8_t *to, const uint8_t *row, int64_t at, uint8_t padding)
{
    const struct convolution *convolution = &step->integer_layer.convolution;
    const struct geometry *geometry = &convolution->geometry;
    for (int64_t cell = 0; cell < geometry->size[2]; cell++, at += geometry->dilation[2], to += convolution->inputs)
        if (row && at >= 0 && at < geometry->source[2])
            memcpy(to, row + at * step->x.pitch, convolution->inputs);
        else
            memset(to, padding, convolution->inputs);
}

/* `rows` has room for a pointer to each row of a window. */
static void gather_codes(const struct step *step, const uint8_t *x, struct block block, uint8_t padding,
                         const uint8_t **rows, uint8_t *to)
{
    const struct convolution *convolution = &step->integer_layer.convolution;
    const struct geometry geometry = convolution->geometry;
    const int64_t pitch = step->x.pitch, run = geometry.size[2] * convolution->inputs;
    const int64_t row_count = geometry.size[0] * geometry.size[1], depth = window_pitch(convolution);
    const bool is_one_run = geometry.size[2] == 1 || (geometry.dilation[2] == 1 && pitch == convolution->inputs);
    const uint8_t *end = x + (geometry.batch * volume(geometry.source) - 1) * pitch + convolution->inputs;
    struct position position = target_position(&geometry, block.row);
    for (int64_t left = block.rows, count; left; left -= count) {
        count = smaller(left, geometry.target[2] - position.at[2]);
        for (int64_t i = 0; i < row_count; i++) {
            int64_t first = first_source_pixel(&geometry, &position, i / geometry.size[1], i % geometry.size[1]);
            rows[i] = first < 0 ? NULL : x + first * pitch;
        }
        int64_t at = source_index(&geometry, &position, 2, 0);
        for (int64_t pixel = 0; pixel < count; pixel++, at += geometry.stride[2], to += depth) {
            const bool is_whole = is_one_run && at >= 0 && at + geometry.size[2] <= geometry.source[2];
            for (int64_t i = 0; i < row_count; i++)
                if (!is_whole || !rows[i])
                    gather_cells(step, to + i * run, rows[i], at, padding);
                else if (run <= SPILLED_BYTES && end - (rows[i] + at * pitch) >= SPILLED_BYTES)
                    memcpy(to + i * run, rows[i] + at * pitch, SPILLED_BYTES);
                else
                    memcpy(to + i * run, rows[i] + at * pitch, run);
        }
        advance(&geometry, &position, count);
    }
}

/* Rows past the last are computed from the last again. Meanwhile `ahead` leads to weights that will soon be needed. */
TEMPLATE void multiply_code_tile(enum dots dots, int rows, int vectors, const uint8_t *x, int64_t pitch,
                                 int64_t real_rows, int64_t depth, const int8_t *weights, int32_t *sums,
                                 uintptr_t ahead, uintptr_t pace)
{
    integers tile[TILE_ROWS][TILE_VECTORS];
    const uint8_t *sources[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++)
        sources[r] = x + smaller(r, real_rows - 1) * pitch;
    FOR_TILE(r, rows, v, vectors)
        tile[r][v] = splat_integer(0);
    int64_t k = 0;
    do {
        integers w[TILE_VECTORS];
        __builtin_prefetch((const void *)ahead, 0, 2);
        UNROLLED for (int v = 0; v < vectors; v++)
            w[v] = load_integers(weights + v * LANES * DOT_BYTES);
        UNROLLED for (int r = 0; r < rows; r++) {
            int32_t four;
            memcpy(&four, sources[r] + k, sizeof four);
            UNROLLED for (int v = 0; v < vectors; v++)
                tile[r][v] = add_dots(dots, tile[r][v], splat_integer(four), w[v]);
        }
        weights += DOT_STEP_BYTES, ahead += pace;
    } while ((k += DOT_BYTES) < depth);
    FOR_TILE(r, rows, v, vectors)
        store_integers(sums + r * PANEL_WIDTH + v * LANES, tile[r][v]);
}

/* Between them, the tiles fetch the next panel at an even pace. */
TEMPLATE void multiply_code_rows(enum dots dots, int vectors, const uint8_t *x, int64_t pitch, int64_t rows,
                                 int64_t depth, const int8_t *weights, int32_t *sums)
{
    const uintptr_t pace = smaller(divide_up(DOT_STEP_BYTES, divide_up(rows, TILE_ROWS)), CACHE_LINE);
    uintptr_t ahead = (uintptr_t)(weights + depth * PANEL_WIDTH);
    for (; rows > 3; rows -= TILE_ROWS, x += TILE_ROWS * pitch, sums += TILE_ROWS * PANEL_WIDTH) {
        multiply_code_tile(dots, TILE_ROWS, vectors, x, pitch, rows, depth, weights, sums, ahead, pace);
        ahead += pace * (depth / DOT_BYTES);
    }
    if (rows > 1)
        multiply_code_tile(dots, 3, vectors, x, pitch, rows, depth, weights, sums, ahead, pace);
    else if (rows == 1)
        multiply_code_tile(dots, 1, vectors, x, pitch, rows, depth, weights, sums, ahead, pace);
}

typedef void code_product(const uint8_t *x, int64_t pitch, int64_t rows, int64_t depth, const int8_t *weights,
                          int32_t *sums);

#define EACH_WIDTH(F, dots) F(dots, 1) F(dots, 2) F(dots, 3) F(dots, 4)
#define EACH_PRODUCT(F) EACH_WIDTH(F, DOTS_WIDE) EACH_WIDTH(F, DOTS_SHORT) EACH_WIDTH(F, DOTS_FUSED)
#define DEFINE_PRODUCT(dots, vectors)                                                                    \
    static void multiply_##dots##_##vectors(const uint8_t *x, int64_t pitch, int64_t rows, int64_t depth, \
                                            const int8_t *weights, int32_t *sums)                        \
    {                                                                                                    \
        if (vectors <= TILE_VECTORS)                                                                     \
            multiply_code_rows(dots, vectors, x, pitch, rows, depth, weights, sums);                     \
    }
#define LIST_PRODUCT(dots, vectors) [dots][vectors - 1] = multiply_##dots##_##vectors,

EACH_PRODUCT(DEFINE_PRODUCT)
static code_product *const CODE_PRODUCTS[][4] = {EACH_PRODUCT(LIST_PRODUCT)};

/* With the top bit of each code changed. */
static inline const uint8_t *flipped(uint8_t *to, const uint8_t *from, int64_t count)
{
    int64_t at = 0;
    for (; at + DOT_BYTES * LANES <= count; at += DOT_BYTES * LANES)
        store_integers(to + at, load_integers(from + at) ^ (int32_t)0x80808080);
    for (; at < count; at++)
        to[at] = from[at] ^ 0x80;
    return to;
}

static inline int32_t code_value(uint8_t code) { return SIGNED_DOTS ? (int8_t)code : code; }

static void run_integer_convolution(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct integer_layer *layer = &step->integer_layer;
    const struct convolution *convolution = &layer->convolution;
    const struct geometry *geometry = &convolution->geometry;
    const int64_t depth = window_pitch(convolution);
    int32_t *sums = scratch_take(&scratch, raw_sums_bytes(block.rows));
    int32_t *code_sums = scratch_take(&scratch, block.rows * sizeof(int32_t));

    /* Codes of the other signedness become right by their top bit, as their zero point does. */
    const uint8_t flip = (step->x.element == INT8) != SIGNED_DOTS ? 0x80 : 0;
    const uint8_t zero = *(uint8_t *)region_element(layer->x_zero, buffers, 0);
    const uint8_t *x = region_element(step->x, buffers, block.layer * convolution->inputs);
    int64_t pitch = step->x.pitch;
    const uint8_t **rows = scratch_take(&scratch, window_rows_bytes(geometry));
    uint8_t *windows = scratch;
    if (is_pointwise(geometry) && depth == convolution->inputs && (!flip || pitch == depth)) {
        x += block.row * pitch;
    } else {
        gather_codes(step, x, block, zero, rows, windows);
        x = windows, pitch = depth;
    }
    if (flip)
        x = flipped(windows, x, block.rows * depth);
    for (int64_t row = 0, count = window_bytes(convolution); layer->weight_zeros && row < block.rows; row++) {
        int32_t sum = 0;
        for (int64_t k = 0; k < count; k++)
            sum += code_value(x[row * pitch + k]);
        code_sums[row] = sum;
    }

    struct raw_sums raw = {sums, PANEL_WIDTH, block.row, block.rows, .x_zero = code_value(zero ^ flip),
                           .code_sums = layer->weight_zeros ? code_sums : NULL};
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        int64_t columns_before = block.layer * round_up(convolution->outputs, PANEL_WIDTH) + column;
        raw.channel = block.layer * convolution->outputs + column, raw.width = smaller(PANEL_WIDTH, end - column);
        CODE_PRODUCTS[layer->dots][divide_up(raw.width, LANES) - 1](
            x, pitch, block.rows, depth, region_element(convolution->weights, buffers, columns_before * depth), sums);
        finish_sums(step, buffers, &raw);
    }
}

#endif
