/* Products of two run-time operands. The right one is packed slice by slice, just before it is used.
 * The grid has a layer for each matrix of the batch. */
#ifndef NG_MATMUL_H
#define NG_MATMUL_H

#include "grid.h"
#include "product.h"

/* Every block packs the right operand again, which this many rows make negligible. */
enum { MATMUL_BLOCK_ROWS = 32 * TILE_ROWS };

struct matmul_scratch {
    float weights[SLICE_DEPTH * PANEL_WIDTH];
    float sums[MATMUL_BLOCK_ROWS * PANEL_WIDTH];
    const float *sources[MATMUL_BLOCK_ROWS];
};

static void plan_matmul(struct step *step)
{
    const struct matmul *matmul = &step->matmul;
    int64_t panels = matmul->batch * divide_up(matmul->columns, PANEL_WIDTH);
    int64_t tasks = share_work(step, product_cycles(matmul->rows, matmul->inner, panels));
    step->grid = whole_grid(matmul->batch, matmul->rows, matmul->columns);
    step->grid.block_rows = even_piece(matmul->rows, MATMUL_BLOCK_ROWS, TILE_ROWS);
    split_columns(&step->grid, tasks, PANEL_WIDTH);
    split_rows(&step->grid, tasks, 4 * TILE_ROWS);
    step->scratch_bytes = scratch_size(sizeof(struct matmul_scratch));
}

static inline void pack_slice(float *packed, const float *b, int64_t pitch, int64_t length, int64_t width)
{
    if (width == PANEL_WIDTH) {
        for (int64_t k = 0; k < length; k++)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
                store(packed + k * PANEL_WIDTH + v * LANES, load(b + k * pitch + v * LANES));
        return;
    }
    for (int64_t k = 0; k < length; k++, packed += PANEL_WIDTH)
        for (int64_t column = 0; column < width; column += LANES)
            store(packed + column, load_first(b + k * pitch + column, smaller(LANES, width - column)));
}

static void run_matmul(const struct step *step, float *const *buffers, struct block block, void *memory)
{
    const struct matmul *matmul = &step->matmul;
    struct matmul_scratch *scratch = memory;
    for (int64_t row = 0; row < block.rows; row++)
        scratch->sources[row] = region_row(step->x, buffers, block.row + row) + block.layer * matmul->a_step;

    struct output output;
    struct slice slice = {
        .sources = scratch->sources,
        .rows = block.rows,
        .runs = 1,
        .weights = scratch->weights,
        .sums = scratch->sums,
        .output = &output,
    };
    int64_t slice_length = even_piece(matmul->inner, SLICE_DEPTH, PASS_DEPTH);
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        output = output_at(step, buffers, block.layer * matmul->rows + block.row, column);
        slice.width = smaller(PANEL_WIDTH, end - column);
        for (slice.start = 0; slice.start < matmul->inner; slice.start += slice_length) {
            slice.length = smaller(slice_length, matmul->inner - slice.start);
            slice.first = slice.start == 0;
            slice.last = slice.start + slice.length == matmul->inner;
            const float *b = region_row(matmul->b, buffers, slice.start) + block.layer * matmul->b_step + column;
            pack_slice(scratch->weights, b, matmul->b.pitch, slice.length, slice.width);
            multiply_slice(&slice);
        }
    }
}

#endif
