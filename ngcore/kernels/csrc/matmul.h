/* Products of two run-time operands, which may be strided views. The right one is packed slice by slice, just
 * before it is used, so it may also be transposed. The grid has a layer for each matrix of the stack. */
#ifndef NG_MATMUL_H
#define NG_MATMUL_H

#include "grid.h"
#include "product.h"
#include "transpose.h"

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
    int64_t layers = stack_height(matmul->stack), panels = layers * divide_up(matmul->columns, PANEL_WIDTH);
    int64_t tasks = share_work(step, product_cycles(matmul->rows, matmul->inner, panels));
    step->grid = whole_grid(layers, matmul->rows, matmul->columns);
    step->grid.block_rows = even_piece(matmul->rows, MATMUL_BLOCK_ROWS, TILE_ROWS);
    split_columns(&step->grid, tasks, PANEL_WIDTH);
    split_rows(&step->grid, tasks, 4 * TILE_ROWS);
    step->scratch_bytes = scratch_size(sizeof(struct matmul_scratch));
}

static inline void pack_slice(float *packed, const struct strided *operand, const float *b, int64_t length,
                              int64_t width)
{
    int64_t pitch = operand->region.pitch;
    if (operand->column_stride != 1) {
        /* Stale scratch could hold subnormal numbers, which are slow to multiply even in lanes that are not stored. */
        if (width < PANEL_WIDTH)
            memset(packed, 0, length * PANEL_WIDTH * sizeof(float));
        transpose_floats(b, operand->column_stride, packed, PANEL_WIDTH, width, length);
        return;
    }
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

static void run_matmul(const struct step *step, void *const *buffers, struct block block, void *memory)
{
    const struct matmul *matmul = &step->matmul;
    struct matmul_scratch *scratch = memory;
    int64_t index[STACK_AXES];
    stack_index(matmul->stack, block.layer, index);
    const float *a = strided_cell(&matmul->a, buffers, index, block.row, 0);
    for (int64_t row = 0; row < block.rows; row++)
        scratch->sources[row] = a + row * matmul->a.region.pitch;

    struct output output = {.y_pitch = matmul->y.region.pitch};
    struct slice slice = {
        .sources = scratch->sources,
        .rows = block.rows,
        .runs = 1,
        .weights = scratch->weights,
        .sums = scratch->sums,
        .output = &output,
    };
    int64_t piece = slice_length(matmul->inner);
    for (int64_t column = block.column, end = column + block.columns; column < end; column += PANEL_WIDTH) {
        output.y = strided_cell(&matmul->y, buffers, index, block.row, column);
        slice.width = smaller(PANEL_WIDTH, end - column);
        for (slice.start = 0; slice.start < matmul->inner; slice.start += piece) {
            slice.length = smaller(piece, matmul->inner - slice.start);
            slice.first = slice.start == 0;
            slice.last = slice.start + slice.length == matmul->inner;
            const float *b = strided_cell(&matmul->b, buffers, index, slice.start, column);
            pack_slice(scratch->weights, &matmul->b, b, slice.length, slice.width);
            multiply_slice(&slice);
        }
    }
}

#endif
