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

/* Whether it is a table of bytes with an entry for every byte or pair of bytes. No index is then out of range. */
static inline bool looks_bytes_up(const struct step *step)
{
    const struct take *take = &step->take;
    bool is_table = take->count <= 2 && take->layers == 1 && take->cell * element_bytes(step->x.element) == 1;
    for (int64_t axis = 0; axis < take->count; axis++)
        is_table &= take->choices[axis] == 256 && element_bytes(take->indices[axis].element) == 1;
    return is_table;
}

static void look_bytes_up(const struct step *step, void *const *buffers, struct block block)
{
    const struct take *take = &step->take;
    const uint8_t *table = region_element(step->x, buffers, 0);
    const uint8_t *first = region_element(take->indices[0], buffers, block.row);
    const uint8_t *last = region_element(take->indices[take->count - 1], buffers, block.row);
    uint8_t *y = region_element(step->y, buffers, block.row);
    if (take->count == 1)
        UNROLLED for (int64_t i = 0; i < block.rows; i++)
            y[i] = table[first[i]];
    else
        UNROLLED for (int64_t i = 0; i < block.rows; i++)
            y[i] = table[first[i] << 8 | last[i]];
}

static void run_take(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    if (looks_bytes_up(step))
        return look_bytes_up(step, buffers, block);
    int64_t bytes = step->take.cell * element_bytes(step->x.element);
    switch (bytes) {
    case 1: return take_cells(step, buffers, block, 1);
    case 4: return take_cells(step, buffers, block, 4);
    case 8: return take_cells(step, buffers, block, 8);
    default: return take_cells(step, buffers, block, bytes);
    }
}

#endif
