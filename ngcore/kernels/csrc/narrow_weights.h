/* A product of floats with weights that stay narrow in memory: floats of 16 bits, or codes of 4 or 8 bits in blocks.
 * A few rows are bound by reading the weights, and widen them in registers. For more rows a slice of weights is
 * widened into scratch, and product.h does the rest. The grid has the result's rows and columns.
 *
 *   16 bits   [panel][input][lane]
 *   codes     [panel][block][scales, zero points less the middle code if there are any, then words of codes][lane]
 *
 * A word holds consecutive inputs' codes, lowest bits first. */
#ifndef NG_NARROW_WEIGHTS_H
#define NG_NARROW_WEIGHTS_H

#include "elements.h"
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

static void plan_narrow_product(struct step *step)
{
    const struct narrow_product *product = &step->narrow_product;
    double vectors = (double)product->inner * divide_up(product->columns, LANES);
    int64_t tasks = share_work(step, vectors * (double)(2 + product->rows) / 2);
    step->grid = whole_grid(1, product->rows, product->columns);
    step->grid.block_rows = even_piece(product->rows, NARROW_BLOCK_ROWS, TILE_ROWS);
    split_columns(&step->grid, tasks, PANEL_WIDTH);
    step->grid.columns_first = true;
    step->scratch_bytes = scratch_size(sizeof(struct narrow_scratch));
}

static inline int64_t block_words(const struct narrow_product *product)
{
    return (1 + product->has_zeros + product->block_size * product->bits / 32) * PANEL_WIDTH;
}

/* The code at `place` of each word, less the middle code. */
TEMPLATE vector centred_code(int bits, words codes, int place)
{
    codes >>= place * bits;
    return bits == 4 ? centred_nibbles(codes) : as_floats((integers)(codes & 255) - 128);
}

TEMPLATE void prefetch_panel_row(const void *row, int64_t bytes)
{
    UNROLLED for (int64_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)row + PREFETCHED_BYTES + at));
}

TEMPLATE void multiply_row_by_codes(int bits, const struct narrow_product *product, const float *x, const float *block,
                                    vector total[TILE_VECTORS])
{
    const int per_word = 32 / bits;
    for (const float *end = x + product->inner; x < end;) {
        const float *scales = block, *zeros = block + PANEL_WIDTH, *first = x;
        /* Two sums for each column hide the latency of a multiply-add. */
        vector sums[2][TILE_VECTORS] = {0};
        prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
        block += (1 + product->has_zeros) * PANEL_WIDTH;
        for (; x < first + product->block_size; x += per_word, block += PANEL_WIDTH) {
            prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
            FOR_TILE(place, per_word, v, TILE_VECTORS) {
                vector weights = centred_code(bits, (words)load(block + v * LANES), place);
                sums[place % 2][v] = multiply_add(splat(x[place]), weights, sums[place % 2][v]);
            }
        }
        if (product->has_zeros) {
            vector inputs = splat(0);
            for (; first < x; first += LANES)
                inputs += load(first);
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
                sums[0][v] = multiply_add(splat(-sum_of_lanes(inputs)), load(zeros + v * LANES), sums[0][v]);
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
            zeros[v] = product->has_zeros ? load(block + PANEL_WIDTH + v * LANES) : splat(0);
        }
        block += (1 + product->has_zeros) * PANEL_WIDTH;
        for (int64_t k = 0; k < product->block_size; k += per_word, block += PANEL_WIDTH, to += per_word * PANEL_WIDTH) {
            prefetch_panel_row(block, PANEL_WIDTH * sizeof(float));
            FOR_TILE(place, per_word, v, TILE_VECTORS)
                store(to + place * PANEL_WIDTH + v * LANES,
                      (centred_code(bits, (words)load(block + v * LANES), place) - zeros[v]) * scales[v]);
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

static void widen_slice(const struct narrow_product *product, const void *panel, int64_t start, int64_t length, float *to)
{
    if (product->bits == 16) {
        const uint16_t *from = (const uint16_t *)panel + start * PANEL_WIDTH;
        return product->weights.element == FLOAT16 ? widen_halves(FLOAT16, from, length, to)
                                                   : widen_halves(BFLOAT16, from, length, to);
    }
    const float *block = (const float *)panel + start / product->block_size * block_words(product);
    return product->bits == 4 ? widen_codes(4, product, block, length, to) : widen_codes(8, product, block, length, to);
}

static void run_narrow_product(const struct step *step, void *const *buffers, struct block block, void *memory)
{
    const struct narrow_product *product = &step->narrow_product;
    struct narrow_scratch *scratch = memory;
    for (int64_t row = 0; row < block.rows; row++)
        scratch->sources[row] = region_row(step->x, buffers, block.row + row);
    const int64_t inner = product->inner, piece = even_piece(inner, SLICE_DEPTH, product->block_size);
    const int64_t panel_size = product->bits == 16 ? inner * PANEL_WIDTH : inner / product->block_size * block_words(product);
    struct output output;
    struct slice slice = {.sources = scratch->sources, .rows = block.rows, .runs = 1, .weights = scratch->weights,
                          .sums = scratch->sums, .output = &output};
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        const void *panel = region_element(product->weights, buffers, column / PANEL_WIDTH * panel_size);
        output = output_at(step, buffers, block.row, column);
        slice.width = smaller(PANEL_WIDTH, end - column);
        for (int64_t row = 0; product->rows <= FEW_ROWS && row < block.rows; row++)
            multiply_narrow_row(product, scratch->sources[row], panel, slice.width, &output, row);
        for (slice.start = 0; product->rows > FEW_ROWS && slice.start < inner; slice.start += piece) {
            slice.length = smaller(piece, inner - slice.start);
            slice.first = slice.start == 0, slice.last = slice.start + slice.length == inner;
            widen_slice(product, panel, slice.start, slice.length, scratch->weights);
            multiply_slice(&slice);
        }
    }
}

#endif
