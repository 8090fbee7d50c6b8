/* Reads rows by index, as an embedding does. The grid has a row for each index. */
#ifndef NG_TAKE_H
#define NG_TAKE_H

#include "elements.h"
#include "grid.h"

enum { TAKEN_ROWS = 256 };

static void plan_take(struct step *step)
{
    const struct take *take = &step->take;
    int64_t tasks = share_work(step, (double)take->layers * take->rows * (4 + take->cell / 4));
    /* Layers may be many and small, so they are the columns. */
    step->grid = whole_grid(1, take->rows, take->layers);
    split_columns(&step->grid, tasks, 1);
    split_rows(&step->grid, tasks, 1);
}

/* The numbers of the cells that these rows read. False if an index is out of range. */
static bool find_places(const struct take *take, void *const *buffers, int64_t row, int64_t rows, int64_t *places)
{
    int64_t indices[TAKEN_ROWS], faults = 0;
    for (int64_t axis = 0; axis < take->count; axis++) {
        const int64_t choices = take->choices[axis];
        widen_to_int64(take->indices[axis].element, indices, region_element(take->indices[axis], buffers, row), rows);
        for (int64_t i = 0; i < rows; i++) {
            faults |= indices[i] < -choices || indices[i] >= choices;
            places[i] = (axis ? places[i] * choices : 0) + indices[i] + (indices[i] < 0 ? choices : 0);
        }
    }
    return !faults;
}

TEMPLATE void take_cells(const struct step *step, void *const *buffers, struct block block, int64_t bytes)
{
    const struct take *take = &step->take;
    int64_t places[TAKEN_ROWS], cells = 1;
    for (int64_t axis = 0; axis < take->count; axis++)
        cells *= take->choices[axis];
    for (int64_t row = block.row, end = row + block.rows; row < end; row += TAKEN_ROWS) {
        const int64_t rows = smaller(TAKEN_ROWS, end - row);
        if (!find_places(take, buffers, row, rows, places))
            return __atomic_store(region_row(take->alarm, buffers, 0), &(float){1}, __ATOMIC_RELAXED);
        for (int64_t layer = block.column; layer < block.column + block.columns; layer++) {
            const char *x = region_element(step->x, buffers, layer * cells * take->cell);
            char *y = region_element(step->y, buffers, (layer * take->rows + row) * take->cell);
            for (int64_t i = 0; i < rows; i++)
                memcpy(y + i * bytes, x + places[i] * bytes, bytes);
        }
    }
}

static void run_take(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    int64_t bytes = step->take.cell * element_bytes(step->x.element);
    switch (bytes) {
    case 1: return take_cells(step, buffers, block, 1);
    case 4: return take_cells(step, buffers, block, 4);
    case 8: return take_cells(step, buffers, block, 8);
    default: return take_cells(step, buffers, block, bytes);
    }
}

#endif
