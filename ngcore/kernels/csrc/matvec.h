/* A product of one row with packed weights, as in a dense layer or a recurrent step at a batch of 1.
 * One panel has too few sums to hide the latency of a multiply-add, and is a single stream from memory, so several
 * panels go side by side. Each sum is taken in the same order as in product.h. */
#ifndef NG_MATVEC_H
#define NG_MATVEC_H

#include "product.h"

enum { ROW_PANELS = 8 / TILE_VECTORS, ROW_COLUMNS = ROW_PANELS * PANEL_WIDTH };

/* ROW_COLUMNS whole columns of the result. */
static void multiply_row(const float *x, int64_t depth, const float *weights, const struct output *output)
{
    vector total[ROW_PANELS][TILE_VECTORS] = {0};
    for (int64_t start = 0, length = slice_length(depth); start < depth; start += length) {
        vector sums[ROW_PANELS][TILE_VECTORS];
        FOR_TILE(panel, ROW_PANELS, v, TILE_VECTORS)
            sums[panel][v] = splat(0);
        for (int64_t k = start, end = smaller(start + length, depth); k < end; k++)
            FOR_TILE(panel, ROW_PANELS, v, TILE_VECTORS) {
                vector w = load(weights + (panel * depth + k) * PANEL_WIDTH + v * LANES);
                sums[panel][v] = multiply_add(splat(x[k]), w, sums[panel][v]);
            }
        FOR_TILE(panel, ROW_PANELS, v, TILE_VECTORS)
            total[panel][v] = start ? sums[panel][v] + total[panel][v] : sums[panel][v];
    }
    UNROLLED for (int panel = 0; panel < ROW_PANELS; panel++)
        finish_tile(total + panel, 1, TILE_VECTORS, PANEL_WIDTH, output, 0, panel * PANEL_WIDTH);
}

#endif
