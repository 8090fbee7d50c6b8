/* A product of floats with weights that stay narrow in memory: floats of 16 bits, or codes of 4 or 8 bits in blocks.
 * A few rows are bound by reading the weights, and widen them in registers. For more rows a slice of weights is
 * widened into scratch, and product.h does the rest. The grid has the result's rows and columns.
 *
 *   16 bits   [panel][input][lane]
 *   codes     [panel][block][scales, zero points unless all are the middle code, then words of codes][lane]
 *
 * A word holds consecutive inputs' codes, lowest bits first. */
#ifndef NG_NARROW_WEIGHTS_H
#define NG_NARROW_WEIGHTS_H

#include "elements.h"
#include "functions.h"
#include "grid.h"
#include "product.h"

enum {
    FEW_ROWS = 3,
    NARROW_BLOCK_ROWS = 32 * TILE_ROWS,
    /* Enough to cover the latency of memory. */
    PREFETCHED_BYTES = 4096,
};

struct narrow_scratch {
    float weights[SLICE_DEPTH * PANEL_WIDTH];
    float sums[NARROW_BLOCK_ROWS * PANEL_WIDTH];
    const float *sources[NARROW_BLOCK_ROWS];
};

static inline int64_t prepared_floats(const struct narrow_product *product)
{
    return product->inner + product->inner / product->block_size;
}

static void plan_narrow_product(struct step *step)
{
    const struct narrow_product *product = &step->narrow_product;
    double vectors = (double)product->inner * divide_up(product->columns, LANES);
    int64_t tasks = share_work(step, vectors * (double)(2 + product->rows) / 2);
    step->grid = whole_grid(1, product->rows, product->columns);
    step->grid.block_rows = even_piece(product->rows, NARROW_BLOCK_ROWS, TILE_ROWS);
    split_columns(&step->grid, tasks, PANEL_WIDTH);
    step->grid.columns_first = true;
    step->scratch_bytes = scratch_size(product->rows > FEW_ROWS ? sizeof(struct narrow_scratch)
                                                                : FEW_ROWS * prepared_floats(product) * sizeof(float));
}

static inline int64_t block_words(const struct narrow_product *product)
{
    return (1 + product->has_zeros + product->block_size * product->bits / 32) * PANEL_WIDTH;
}

TEMPLATE void prefetch_panel_row(const void *row, int64_t bytes)
{
    UNROLLED for (int64_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)row + PREFETCHED_BYTES + at));
}

/* A row, made ready for codes that are only masked and not shifted down: each input is divided by its code's worth in
 * a half word. Then come the sums of the blocks, by which the zero points are taken off. */
static void prepare_row(const struct narrow_product *product, const float *x, float *to)
{
    const integers worth = (lane_numbers() & (int32_t)(16 / product->bits - 1)) * (int32_t)product->bits;
    float *sums = to + product->inner;
    for (int64_t start = 0; start < product->inner; start += product->block_size) {
        vector sum = splat(0);
        for (int64_t k = start; k < start + product->block_size; k += LANES) {
            sum += load(x + k);
            store(to + k, load(x + k) * power_of_two(-worth));
        }
        *sums++ = -sum_of_lanes(sum);
    }
}

/* `x` is prepared. */
TEMPLATE void multiply_row_by_codes(int bits, const struct narrow_product *product, const float *x, const float *block,
                                    vector total[TILE_VECTORS])
{
    const int per_half = 16 / bits;
    const int64_t block_size = product->block_size;
    const bool has_zeros = product->has_zeros;
    for (const float *end = x + product->inner, *inputs = end; x < end; inputs++) {
        const float *scales = block, *last = x + block_size;
        /* Two sums for each column hide the latency of a multiply-add. */
        vector sums[2][TILE_VECTORS] = {0};
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            sums[0][v] = splat(*inputs) * (has_zeros ? load(block + PANEL_WIDTH + v * LANES) : splat(1 << (bits - 1)));
        prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
        for (block += (1 + has_zeros) * PANEL_WIDTH; x < last; x += 2 * per_half, block += PANEL_WIDTH) {
            prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
            FOR_TILE(place, 2 * per_half, v, TILE_VECTORS) {
                words half = (words)load(block + v * LANES) >> place / per_half * 16;
                vector codes = as_floats((integers)(half & ((1 << bits) - 1) << place % per_half * bits));
                ADD_PRODUCT(sums[place % 2][v], splat(x[place]), codes);
            }
        }
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            total[v] = multiply_add(sums[0][v] + sums[1][v], load(scales + v * LANES), total[v]);
    }
}

TEMPLATE void multiply_row_by_halves(enum element element, int64_t inner, const float *x, const uint16_t *weights,
                                     vector total[TILE_VECTORS])
{
    for (int64_t start = 0; start < inner; start += SLICE_DEPTH) {
        vector sums[TILE_VECTORS] = {0};
        for (int64_t k = start, end = smaller(start + SLICE_DEPTH, inner); k < end; k++, weights += PANEL_WIDTH) {
            prefetch_panel_row(weights, PANEL_WIDTH * sizeof(uint16_t));
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
                sums[v] = multiply_add(splat(x[k]), load_small(element, weights + v * LANES, LANES), sums[v]);
        }
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            total[v] += sums[v];
    }
}

static void multiply_narrow_row(const struct narrow_product *product, const float *x, const void *panel, int64_t width,
                                const struct output *output, int64_t row)
{
    vector total[1][TILE_VECTORS] = {0};
    if (product->bits == 4)
        multiply_row_by_codes(4, product, x, panel, total[0]);
    else if (product->bits == 8)
        multiply_row_by_codes(8, product, x, panel, total[0]);
    else if (product->weights.element == FLOAT16)
        multiply_row_by_halves(FLOAT16, product->inner, x, panel, total[0]);
    else
        multiply_row_by_halves(BFLOAT16, product->inner, x, panel, total[0]);
    if (width == PANEL_WIDTH)
        return finish_tile(total, 1, TILE_VECTORS, PANEL_WIDTH, output, row, 0);
    for (int64_t column = 0; column < width; column += LANES) {
        vector part[1][TILE_VECTORS] = {{total[0][column / LANES]}};
        finish_tile(part, 1, 1, smaller(LANES, width - column), output, row, column);
    }
}

/* `length` inputs, which are whole blocks. */
TEMPLATE void widen_codes(int bits, const struct narrow_product *product, const float *block, int64_t length, float *to)
{
    const int per_word = 32 / bits;
    for (; length; length -= product->block_size) {
        vector scales[TILE_VECTORS], zeros[TILE_VECTORS];
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            scales[v] = load(block + v * LANES);
            zeros[v] = product->has_zeros ? load(block + PANEL_WIDTH + v * LANES) : splat(1 << (bits - 1));
        }
        block += (1 + product->has_zeros) * PANEL_WIDTH;
        for (int64_t k = 0; k < product->block_size; k += per_word, block += PANEL_WIDTH) {
            prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
            FOR_TILE(place, per_word, v, TILE_VECTORS) {
                words codes = (words)load(block + v * LANES) >> place * bits & ((1 << bits) - 1);
                store(to + place * PANEL_WIDTH + v * LANES, (as_floats((integers)codes) - zeros[v]) * scales[v]);
            }
            to += per_word * PANEL_WIDTH;
        }
    }
}

TEMPLATE void widen_halves(enum element element, const uint16_t *from, int64_t length, float *to)
{
    for (; length--; from += PANEL_WIDTH, to += PANEL_WIDTH) {
        prefetch_panel_row(from, PANEL_WIDTH * sizeof(uint16_t));
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
            store(to + v * LANES, load_small(element, from + v * LANES, LANES));
    }
}

static void widen_slice(const struct narrow_product *product, const void *panel, int64_t start, int64_t length,
                        float *to)
{
    if (product->bits == 16) {
        const uint16_t *from = (const uint16_t *)panel + start * PANEL_WIDTH;
        return product->weights.element == FLOAT16 ? widen_halves(FLOAT16, from, length, to)
                                                   : widen_halves(BFLOAT16, from, length, to);
    }
    const float *block = (const float *)panel + start / product->block_size * block_words(product);
    return product->bits == 4 ? widen_codes(4, product, block, length, to) : widen_codes(8, product, block, length, to);
}

static inline const void *narrow_panel(const struct narrow_product *product, void *const *buffers, int64_t column)
{
    int64_t size = product->inner / product->block_size * (product->bits == 16 ? PANEL_WIDTH : block_words(product));
    return region_element(product->weights, buffers, column / PANEL_WIDTH * size);
}

static void multiply_few_rows(const struct step *step, void *const *buffers, struct block block, float *prepared)
{
    const struct narrow_product *product = &step->narrow_product;
    const float *sources[FEW_ROWS];
    for (int64_t row = 0; row < block.rows; row++, prepared += prepared_floats(product)) {
        sources[row] = region_row(step->x, buffers, block.row + row);
        if (product->bits < 16)
            prepare_row(product, sources[row], prepared), sources[row] = prepared;
    }
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        const struct output output = output_at(step, buffers, block.row, column);
        for (int64_t row = 0; row < block.rows; row++)
            multiply_narrow_row(product, sources[row], narrow_panel(product, buffers, column),
                                smaller(PANEL_WIDTH, end - column), &output, row);
    }
}

static void run_narrow_product(const struct step *step, void *const *buffers, struct block block, void *memory)
{
    const struct narrow_product *product = &step->narrow_product;
    if (product->rows <= FEW_ROWS)
        return multiply_few_rows(step, buffers, block, memory);
    struct narrow_scratch *scratch = memory;
    for (int64_t row = 0; row < block.rows; row++)
        scratch->sources[row] = region_row(step->x, buffers, block.row + row);
    const int64_t inner = product->inner, piece = even_piece(inner, SLICE_DEPTH, product->block_size);
    struct output output;
    struct slice slice = {.sources = scratch->sources, .rows = block.rows, .runs = 1, .weights = scratch->weights,
                          .sums = scratch->sums, .output = &output};
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        output = output_at(step, buffers, block.row, column);
        slice.width = smaller(PANEL_WIDTH, end - column);
        for (slice.start = 0; slice.start < inner; slice.start += piece) {
            slice.length = smaller(piece, inner - slice.start);
            slice.first = slice.start == 0, slice.last = slice.start + slice.length == inner;
            widen_slice(product, narrow_panel(product, buffers, column), slice.start, slice.length, scratch->weights);
            multiply_slice(&slice);
        }
    }
}

#endif
