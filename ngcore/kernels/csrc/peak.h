/* Multiply-adds that touch no memory: the machine's peak, which other steps' rates are held against. */
#ifndef NG_PEAK_H
#define NG_PEAK_H

#include "grid.h"
#include "output.h"

enum { PEAK_FLOPS_PER_ROW = 2 * TILE_ROWS * PANEL_WIDTH };

static void plan_peak(struct step *step)
{
    step->grid = whole_grid(1, divide_up(step->peak_flops, PEAK_FLOPS_PER_ROW), 1);
    split_rows(&step->grid, TASKS_PER_THREAD * step->threads, 1);
    step->scratch_bytes = scratch_size(sizeof(vector[TILE_ROWS][TILE_VECTORS]));
}

static void run_peak(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    (void)step, (void)buffers;
    /* The sums start apart and are stored, so that the compiler can neither merge nor drop them. */
    vector tile[TILE_ROWS][TILE_VECTORS];
    FOR_TILE(r, TILE_ROWS, v, TILE_VECTORS)
        tile[r][v] = splat((float)(block.row + r * TILE_VECTORS + v));
    for (int64_t row = 0; row < block.rows; row++)
        FOR_TILE(r, TILE_ROWS, v, TILE_VECTORS)
            tile[r][v] = multiply_add(tile[r][v], splat(0.5f), splat(1));
    FOR_TILE(r, TILE_ROWS, v, TILE_VECTORS)
        store((float *)scratch + r * PANEL_WIDTH + v * LANES, tile[r][v]);
}

#endif
