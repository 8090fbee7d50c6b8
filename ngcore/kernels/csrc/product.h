/* The matrix product behind convolution and matmul: rows that are reached through pointers, times one panel
 * of PANEL_WIDTH packed columns. Lanes past the panel's last column hold junk and are never stored. */
#ifndef NG_PRODUCT_H
#define NG_PRODUCT_H

#include "output.h"

/* PASS_DEPTH is the steps of the reduction in one pass of the inner loop, and PASSES marks a short loop of passes.
 * Unless the instruction set pins the sums to their registers, gcc spills them in anything longer than two steps. */
#ifdef ADD_PRODUCT
#define PASSES UNROLLED
enum { PASS_DEPTH = 4 };
#else
#define ADD_PRODUCT(sum, a, b) ((sum) = multiply_add(a, b, sum))
#define PASSES ROLLED
enum { PASS_DEPTH = 2 };
#endif

enum {
    /* The reduction is cut into slices. All the rows pass by one slice of weights while the next is being fetched,
     * and both must leave most of the second-level cache to the source. Slices that fit the first level are no
     * faster. Summing slice by slice also keeps the rounding error of a long reduction small. */
    SLICE_DEPTH = PANEL_WIDTH <= 16 ? 768 : 256,
    PASS_BYTES = PASS_DEPTH * PANEL_WIDTH * sizeof(float),
    /* A pass fetches one line ahead for every four that it reads, so four tiles or more fetch the whole next slice. */
    PASS_PREFETCHES = (PASS_BYTES + 4 * CACHE_LINE - 1) / (4 * CACHE_LINE),
};

/* One slice of the reduction: floats `start` to `start + length` of each of `runs` runs. */
struct slice {
    const float *const *sources; /* [runs][rows] */
    int64_t rows, runs, start, length;
    const int64_t *offsets; /* if not NULL, where in its run each float lies */
    const float *weights; /* [runs][length][PANEL_WIDTH] */
    int64_t width;        /* columns of the panel that exist */
    float *sums;          /* [rows][PANEL_WIDTH], carried from slice to slice */
    bool first, last;
    const struct output *output;
};

/* Addresses to fetch into the second-level cache. They are integers because they may run past the weights. */
struct lookahead {
    uintptr_t address, step;
};

/* One pass's share of the next slice. */
TEMPLATE void prefetch_weights(uintptr_t address, uintptr_t bytes)
{
    UNROLLED for (int i = 0; i < PASS_PREFETCHES; i++)
        __builtin_prefetch((const void *)(address + i * (bytes / PASS_PREFETCHES)), 0, 2);
}

TEMPLATE void accumulate(vector tile[][TILE_VECTORS], int rows, int vectors, const float *const *sources, int64_t k,
                         const float *weights)
{
    vector w[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++)
        w[v] = load(weights + v * LANES);
    FOR_TILE(r, rows, v, vectors)
        ADD_PRODUCT(tile[r][v], splat(sources[r][k]), w[v]);
}

/* Rows of a tile lie too far apart for the hardware to foresee them. */
TEMPLATE void prefetch_output(const struct output *output, int64_t row, int rows, int vectors)
{
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int column = 0; column < vectors * LANES; column += CACHE_LINE / sizeof(float)) {
            __builtin_prefetch(output->y + (row + r) * output->y_pitch + column, 1);
            if (output->residual)
                __builtin_prefetch(output->residual + (row + r) * output->residual_pitch + column);
        }
}

TEMPLATE void multiply_tile(int rows, int vectors, bool scattered, const struct slice *slice, int64_t row,
                            struct lookahead *ahead)
{
    if (slice->last && slice->output->is_far)
        prefetch_output(slice->output, row, rows, vectors);
    vector tile[TILE_ROWS][TILE_VECTORS];
    FOR_TILE(r, rows, v, vectors)
        tile[r][v] = splat(0);

    const float *weights = slice->weights;
    uintptr_t address = ahead->address, step = ahead->step;
    for (int64_t run = 0; run < slice->runs; run++) {
        const float *sources[TILE_ROWS];
        UNROLLED for (int r = 0; r < rows; r++)
            sources[r] = slice->sources[run * slice->rows + row + r];
        int64_t k = slice->start, end = k + slice->length;
        for (; k + PASS_DEPTH <= end; k += PASS_DEPTH, weights += PASS_DEPTH * PANEL_WIDTH, address += step) {
            if (!scattered)
                prefetch_weights(address, step);
            UNROLLED for (int i = 0; i < PASS_DEPTH; i++)
                accumulate(tile, rows, vectors, sources, scattered ? slice->offsets[k + i] : k + i,
                           weights + i * PANEL_WIDTH);
        }
        for (; k < end; k++, weights += PANEL_WIDTH)
            accumulate(tile, rows, vectors, sources, scattered ? slice->offsets[k] : k, weights);
    }
    ahead->address = address;

    float *sums = slice->sums + row * PANEL_WIDTH;
    if (!slice->first) {
        FOR_TILE(r, rows, v, vectors)
            tile[r][v] += load(sums + r * PANEL_WIDTH + v * LANES);
    }
    if (!slice->last) {
        FOR_TILE(r, rows, v, vectors)
            store(sums + r * PANEL_WIDTH + v * LANES, tile[r][v]);
    } else if (slice->width == vectors * LANES) {
        finish_tile(tile, rows, vectors, vectors * LANES, slice->output, row, 0);
    } else {
        finish_tile(tile, rows, vectors, slice->width, slice->output, row, 0);
    }
}

/* Each shape of tile is a function of its own, so that each gets all the registers. */
typedef void tile_function(const struct slice *slice, int64_t row, struct lookahead *ahead);

#define EACH_HEIGHT(F, vectors) F(1, vectors) F(2, vectors) F(3, vectors) F(4, vectors) F(5, vectors) F(6, vectors)
#define EACH_SHAPE(F) EACH_HEIGHT(F, 1) EACH_HEIGHT(F, 2) EACH_HEIGHT(F, 3) EACH_HEIGHT(F, 4)
#define DEFINE_TILE(rows, vectors)                                                                           \
    static void multiply_##rows##x##vectors(const struct slice *slice, int64_t row, struct lookahead *ahead) \
    {                                                                                                        \
        if (vectors <= TILE_VECTORS && slice->offsets)                                                       \
            multiply_tile(rows, vectors, true, slice, row, ahead);                                           \
        else if (vectors <= TILE_VECTORS)                                                                    \
            multiply_tile(rows, vectors, false, slice, row, ahead);                                          \
    }
#define LIST_TILE(rows, vectors) [vectors - 1][rows - 1] = multiply_##rows##x##vectors,

EACH_SHAPE(DEFINE_TILE)
static tile_function *const TILE_FUNCTIONS[4][TILE_ROWS] = {EACH_SHAPE(LIST_TILE)};

/* The usual case: full tiles whose whole reduction is one run. With few inputs, a tile takes about as long to set up
 * and finish as to compute, so all go through one loop that the compiler has stripped of the other cases. */
TEMPLATE void multiply_plain_tiles(bool scattered, const struct slice *general, int64_t rows, struct lookahead *ahead)
{
    const struct output output = *general->output;
    struct slice slice = *general;
    slice.runs = 1, slice.start = 0, slice.first = slice.last = true, slice.width = PANEL_WIDTH, slice.output = &output;
    struct lookahead own = *ahead;
    for (int64_t row = 0; row < rows; row += TILE_ROWS)
        multiply_tile(TILE_ROWS, TILE_VECTORS, scattered, &slice, row, &own);
    *ahead = own;
}

static __attribute__((noinline)) void multiply_plain(const struct slice *slice, int64_t rows, struct lookahead *ahead)
{
    if (slice->offsets)
        multiply_plain_tiles(true, slice, rows, ahead);
    else
        multiply_plain_tiles(false, slice, rows, ahead);
}

/* A low tile has too few sums to hide the latency of a multiply-add, so the last two share their rows evenly. */
static inline int64_t tile_height(int64_t rows_left)
{
    if (rows_left >= 2 * TILE_ROWS)
        return TILE_ROWS;
    return rows_left > TILE_ROWS ? (rows_left + 1) / 2 : rows_left;
}

/* A run that is too long for one slice is cut evenly. */
static inline int64_t slice_length(int64_t run_length)
{
    return run_length <= SLICE_DEPTH ? run_length : even_piece(run_length, SLICE_DEPTH, PASS_DEPTH);
}

/* The next slice's weights follow this one's. Between them the tiles of `rows` rows fetch those from memory at an
 * even pace; otherwise the first tile would wait for all of them. A lone tile is better served by the hardware. */
static inline uintptr_t lookahead_step(int64_t rows)
{
    return rows > TILE_ROWS ? divide_up(PASS_BYTES, divide_up(rows, TILE_ROWS)) : 0;
}

static void multiply_slice(const struct slice *slice)
{
    struct lookahead ahead = {
        .address = (uintptr_t)(slice->weights + slice->runs * slice->length * PANEL_WIDTH),
        .step = lookahead_step(slice->rows),
    };
    tile_function *const *by_height = TILE_FUNCTIONS[divide_up(slice->width, LANES) - 1];
    int64_t row = 0;
    if (slice->first && slice->last && slice->runs == 1 && slice->width == PANEL_WIDTH && slice->rows >= TILE_ROWS) {
        row = (slice->rows / TILE_ROWS - (slice->rows % TILE_ROWS > 0)) * TILE_ROWS;
        multiply_plain(slice, row, &ahead);
    }
    for (int64_t height; row < slice->rows; row += height) {
        height = tile_height(slice->rows - row);
        by_height[height - 1](slice, row, &ahead);
    }
}

/* Rough, for sharing out work: two multiply-adds a cycle, but a few rows are bound by reading the weights. */
static inline double product_cycles(int64_t rows, int64_t depth, int64_t panels)
{
    return (double)larger(rows, TILE_ROWS) * (double)depth * (double)panels * TILE_VECTORS / 2;
}

#endif
