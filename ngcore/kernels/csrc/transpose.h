/* Transposes a stack of matrices; permutations.py reduces any permutation to that.
 * The grid has a layer for each matrix, and the source's rows and columns. */
#ifndef NG_TRANSPOSE_H
#define NG_TRANSPOSE_H

#include <string.h>

#include "grid.h"

enum {
    /* A block is read or written against the grain, so both its copies should fit in the first-level cache. */
    TRANSPOSE_SIDE = 32,
    TRANSPOSE_FLOATS = 2048,
    QUAD = 4,
};

enum { LENGTH, SOURCE_STRIDE, TARGET_STRIDE };

/* Shuffles across more lanes are costly on most instruction sets. */
typedef float quad __attribute__((vector_size(QUAD * sizeof(float))));

static void plan_transpose(struct step *step)
{
    struct transpose *transpose = &step->transpose;
    transpose->stack = step_table(step);
    int64_t layers = 1;
    for (int axis = 0; axis < transpose->stack_rank; axis++)
        layers *= transpose->stack[axis][LENGTH];
    share_work(step, (double)layers * transpose->rows * transpose->columns * transpose->cell);

    /* Where one side is short, as with three channels, the other grows to keep the block worth a task. */
    struct grid *grid = &step->grid;
    int64_t cells = larger(TRANSPOSE_FLOATS / transpose->cell, TRANSPOSE_SIDE);
    *grid = whole_grid(layers, transpose->rows, transpose->columns);
    grid->block_columns = round_up(cells / smaller(transpose->rows, TRANSPOSE_SIDE), QUAD);
    grid->block_rows = round_up(divide_up(cells, smaller(transpose->columns, grid->block_columns)), QUAD);
}

TEMPLATE void transpose_quads(const float *x, int64_t x_pitch, float *y, int64_t y_pitch)
{
    quad rows[QUAD];
    UNROLLED for (int i = 0; i < QUAD; i++)
        memcpy(&rows[i], x + i * x_pitch, sizeof(quad));
    /* Interleaving the upper rows with the lower ones, twice, is a transposition. */
    UNROLLED for (int pass = 0; pass < 2; pass++) {
        quad a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = (quad){a[0], c[0], a[1], c[1]};
        rows[1] = (quad){a[2], c[2], a[3], c[3]};
        rows[2] = (quad){b[0], d[0], b[1], d[1]};
        rows[3] = (quad){b[2], d[2], b[3], d[3]};
    }
    UNROLLED for (int i = 0; i < QUAD; i++)
        memcpy(y + i * y_pitch, &rows[i], sizeof(quad));
}

static inline void copy_strided(const float *x, int64_t x_step, float *y, int64_t y_step, int64_t count)
{
    UNROLLED for (int64_t i = 0; i < count; i++)
        y[i * y_step] = x[i * x_step];
}

static void transpose_by_quads(const float *x, int64_t x_pitch, float *y, int64_t y_pitch, int64_t rows,
                               int64_t columns)
{
    int64_t quad_rows = rows - rows % QUAD, quad_columns = columns - columns % QUAD;
    for (int64_t column = 0; column < quad_columns; column += QUAD)
        for (int64_t row = 0; row < quad_rows; row += QUAD)
            transpose_quads(x + row * x_pitch + column, x_pitch, y + column * y_pitch + row, y_pitch);
    /* Each leftover edge is walked along its length. */
    for (int64_t row = quad_rows; row < rows; row++)
        copy_strided(x + row * x_pitch, 1, y + row, y_pitch, columns);
    for (int64_t column = quad_columns; column < columns; column++)
        copy_strided(x + column, x_pitch, y + column * y_pitch, 1, quad_rows);
}

#ifdef INTERLEAVED
#define FOR_LANES(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

/* The same with whole vectors, which reads and writes each cache line once. */
static inline void transpose_square(const float *x, int64_t x_pitch, float *y, int64_t y_pitch)
{
    vector rows[LANES], next[LANES];
    FOR_LANES(i, LANES) rows[i] = load(x + i * x_pitch);
    UNROLLED for (int done = 1; done < LANES; done *= 2) {
        FOR_LANES(i, LANES) next[i] = INTERLEAVED(rows[i / 2], rows[(LANES + i) / 2], i % 2);
        FOR_LANES(i, LANES) rows[i] = next[i];
    }
    FOR_LANES(i, LANES) store(y + i * y_pitch, rows[i]);
}

static void transpose_floats(const float *x, int64_t x_pitch, float *y, int64_t y_pitch, int64_t rows, int64_t columns)
{
    const int64_t height = columns < LANES ? 0 : rows - rows % LANES, width = height ? columns - columns % LANES : 0;
    for (int64_t column = 0; column < width; column += LANES)
        for (int64_t row = 0; row < height; row += LANES)
            transpose_square(x + row * x_pitch + column, x_pitch, y + column * y_pitch + row, y_pitch);
    transpose_by_quads(x + height * x_pitch, x_pitch, y + height, y_pitch, rows - height, columns);
    if (height)
        transpose_by_quads(x + width, x_pitch, y + width * y_pitch, y_pitch, height, columns - width);
}
#else
#define transpose_floats transpose_by_quads
#endif

/* For cells of `bytes` each. The pitches count bytes too. */
TEMPLATE void transpose_cells(const char *x, int64_t x_pitch, char *y, int64_t y_pitch, struct block block,
                              int64_t bytes)
{
    if (block.rows < block.columns && bytes <= 8)
        for (int64_t row = 0; row < block.rows; row++)
            UNROLLED for (int64_t column = 0; column < block.columns; column++)
                memcpy(y + column * y_pitch + row * bytes, x + row * x_pitch + column * bytes, bytes);
    else
        for (int64_t column = 0; column < block.columns; column++)
            for (int64_t row = 0; row < block.rows; row++)
                memcpy(y + column * y_pitch + row * bytes, x + row * x_pitch + column * bytes, bytes);
}

static void run_transpose(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    const struct transpose *transpose = &step->transpose;
    int64_t cell = transpose->cell, x_pitch = transpose->source_pitch, y_pitch = transpose->target_pitch;
    int64_t from = block.row * x_pitch + block.column * cell, to = block.column * y_pitch + block.row * cell;
    for (int64_t axis = transpose->stack_rank - 1, rest = block.layer; axis >= 0; axis--) {
        int64_t index = rest % transpose->stack[axis][LENGTH];
        rest /= transpose->stack[axis][LENGTH];
        from += index * transpose->stack[axis][SOURCE_STRIDE];
        to += index * transpose->stack[axis][TARGET_STRIDE];
    }
    const void *x = region_element(step->x, buffers, from);
    void *y = region_element(step->y, buffers, to);
    int64_t bytes = element_bytes(step->x.element);
    if (cell == 1 && step->x.element == FLOAT32)
        return transpose_floats(x, x_pitch, y, y_pitch, block.rows, block.columns);
    switch (cell * bytes) {
    case 1: return transpose_cells(x, x_pitch, y, y_pitch, block, 1);
    case 2: return transpose_cells(x, x_pitch * bytes, y, y_pitch * bytes, block, 2);
    case 8: return transpose_cells(x, x_pitch * bytes, y, y_pitch * bytes, block, 8);
    default: return transpose_cells(x, x_pitch * bytes, y, y_pitch * bytes, block, cell * bytes);
    }
}

#endif
