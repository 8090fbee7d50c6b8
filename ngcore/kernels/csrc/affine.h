/* A scale for each channel, then the epilogue. Absent terms are skipped, so a plain copy keeps every bit. */
#ifndef NG_AFFINE_H
#define NG_AFFINE_H

#include "grid.h"
#include "output.h"

static void plan_affine(struct step *step)
{
    const struct affine *affine = &step->affine;
    int64_t tasks = share_work(step, 2.0 * affine->rows * divide_up(affine->channels, LANES));
    step->grid = whole_grid(1, affine->rows, affine->channels);
    split_rows(&step->grid, tasks, 1);
    split_columns(&step->grid, tasks, 16 * PANEL_WIDTH);
}

TEMPLATE void affine_tile(int vectors, int64_t width, const float *x, const float *scale, const struct output *output,
                          int64_t row, int64_t channel)
{
    vector tile[1][TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        tile[0][v] = load_part(x + channel, v, vectors, width);
        if (scale)
            tile[0][v] *= load_part(scale + channel, v, vectors, width);
    }
    finish_tile(tile, 1, vectors, width, output, row, channel);
}

static void run_affine(const struct step *step, float *const *buffers, struct block block, void *scratch)
{
    (void)scratch;
    const struct output output = output_at(step, buffers, 0, 0);
    const float *scale = step->affine.scale;
    for (int64_t row = block.row; row < block.row + block.rows; row++) {
        const float *x = region_row(step->x, buffers, row);
        int64_t channel = block.column, end = channel + block.columns;
        for (; channel + PANEL_WIDTH <= end; channel += PANEL_WIDTH)
            affine_tile(TILE_VECTORS, PANEL_WIDTH, x, scale, &output, row, channel);
        for (; channel < end; channel += LANES)
            affine_tile(1, smaller(LANES, end - channel), x, scale, &output, row, channel);
    }
}

#endif
