/* Puts weights into the order in which the kernels read them. A panel holds PANEL_WIDTH consecutive output channels
 * in its lanes, filled up with zeros. The grid has a layer for each group and a column for each output channel.
 *
 *   direct     [group][panel][cell][input][lane]
 *   Winograd   [output / WINOGRAD_COLUMNS][point][panel][input, filled up to whole vectors][lane],
 *              and then the gains [panel][input, filled up likewise]
 */
#ifndef NG_PACKING_H
#define NG_PACKING_H

#include <string.h>

#include "grid.h"
#include "output.h"
#include "transpose.h"
#include "winograd_transforms.h"

/* So many inputs are moved at a time: a cache line of each output channel, where the inputs lie side by side. */
enum { PACKED_INPUTS = 16 };

static void plan_packing(struct step *step)
{
    const struct packing *packing = &step->packing;
    double weights = (double)packing->groups * packing->outputs * packing->cells * packing->inputs;
    int64_t tasks = share_work(step, weights);
    step->grid = whole_grid(packing->groups, 1, packing->outputs);
    split_columns(&step->grid, tasks, PANEL_WIDTH);
    step->scratch_bytes =
        packing->tile ? scratch_size(packing->cells * packing->inputs * PANEL_WIDTH * sizeof(float)) : 0;
}

/* `count` inputs of `width` output channels, to [input][lane]. */
static inline void move_weights(const struct packing *packing, const char *from, float *to, int64_t width,
                                int64_t count)
{
    const int64_t output_stride = packing->output_stride, input_stride = packing->input_stride;
    if (output_stride == sizeof(float)) {
        for (int64_t input = 0; input < count; input++)
            memcpy(to + input * PANEL_WIDTH, from + input * input_stride, width * sizeof(float));
    } else if (input_stride == sizeof(float) && count == PACKED_INPUTS) {
        float lines[PANEL_WIDTH][PACKED_INPUTS];
        for (int lane = 0; lane < width; lane++)
            memcpy(lines[lane], from + lane * output_stride, sizeof lines[lane]);
        transpose_floats(lines[0], PACKED_INPUTS, to, PANEL_WIDTH, width, count);
    } else {
        for (int lane = 0; lane < width; lane++, from += output_stride)
            UNROLLED for (int64_t input = 0; input < count; input++)
                memcpy(to + input * PANEL_WIDTH + lane, from + input * input_stride, sizeof(float));
    }
}

/* Writes [cell][input][lane] for the `width` output channels from `first` on. */
static void pack_panel(const struct packing *packing, const char *source, int64_t first, int64_t width, float *panel)
{
    float scale[PANEL_WIDTH] = {0};
    for (int lane = 0; lane < width; lane++)
        scale[lane] = packing->scale ? packing->scale[first + lane] : 1;
    if (width < PANEL_WIDTH)
        memset(panel, 0, packing->cells * packing->inputs * PANEL_WIDTH * sizeof(float));
    for (int64_t start = 0; start < packing->inputs; start += PACKED_INPUTS)
        for (int64_t cell = 0; cell < packing->cells; cell++) {
            int64_t count = smaller(PACKED_INPUTS, packing->inputs - start);
            const char *from = source + first * packing->output_stride + cell * packing->cell_stride;
            float *to = panel + (cell * packing->inputs + start) * PANEL_WIDTH;
            move_weights(packing, from + start * packing->input_stride, to, width, count);
            for (int64_t input = 0; packing->scale && input < count; input++, to += PANEL_WIDTH)
                UNROLLED for (int lane = 0; lane < PANEL_WIDTH; lane += LANES)
                    store(to + lane, load(to + lane) * load(scale + lane));
        }
}

/* From a direct panel of 3 x 3 cells to its points, which lie `pitch` apart in the order of transform_channels. */
TEMPLATE void transform_panel(int m, const float *panel, int64_t inputs, float *to, int64_t pitch)
{
    int64_t floats = inputs * PANEL_WIDTH;
    for (int64_t at = 0; at < round_up(inputs, LANES) * PANEL_WIDTH; at += LANES) {
        vector halfway[3][MAX_POINTS], line[3], points[MAX_POINTS];
        UNROLLED for (int i = 0; i < 3; i++) {
            UNROLLED for (int j = 0; j < 3; j++)
                line[j] = at < floats ? load(panel + (3 * i + j) * floats + at) : splat(0);
            transform_filter(m, line, halfway[i]);
        }
        for (int j = 0; j < m + 2; j++) {
            transform_filter(m, (vector[]){halfway[0][j], halfway[1][j], halfway[2][j]}, points);
            UNROLLED for (int i = 0; i < m + 2; i++)
                store(to + (j * (m + 2) + i) * pitch + at, points[i]);
        }
    }
}

/* For each input of a direct panel of 3 x 3 cells, the sum of the squares of its weights. */
static void measure_gains(const float *panel, int64_t inputs, float *gains)
{
    for (int64_t input = 0; input < round_up(inputs, LANES); input++, panel += PANEL_WIDTH) {
        vector squares[TILE_VECTORS] = {0};
        for (int cell = 0; input < inputs && cell < 9; cell++)
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
                vector weights = load(panel + cell * inputs * PANEL_WIDTH + v * LANES);
                squares[v] = multiply_add(weights, weights, squares[v]);
            }
        UNROLLED for (int v = 1; v < TILE_VECTORS; v++)
            squares[0] += squares[v];
        gains[input] = sum_of_lanes(squares[0]);
    }
}

static void run_packing(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct packing *packing = &step->packing;
    float *packed = region_row(step->y, buffers, 0);
    int64_t outputs = round_up(packing->outputs, PANEL_WIDTH), m = packing->tile;
    for (int64_t column = block.column; column < block.column + block.columns; column += PANEL_WIDTH) {
        float *panel = m ? scratch : packed + (block.layer * outputs + column) * packing->cells * packing->inputs;
        pack_panel(packing, (const char *)region_row(step->x, buffers, 0), block.layer * packing->outputs + column,
                   smaller(PANEL_WIDTH, packing->outputs - column), panel);
        if (!m)
            continue;
        int64_t depth = round_up(packing->inputs, LANES), group = column - column % WINOGRAD_COLUMNS;
        float *to = packed + (group * (m + 2) * (m + 2) + column - group) * depth;
        int64_t pitch = smaller(WINOGRAD_COLUMNS, outputs - group) * depth;
        if (m == 2)
            transform_panel(2, panel, packing->inputs, to, pitch);
        else
            transform_panel(4, panel, packing->inputs, to, pitch);
        measure_gains(panel, packing->inputs, packed + (outputs * (m + 2) * (m + 2) + column / PANEL_WIDTH) * depth);
    }
}

#endif
