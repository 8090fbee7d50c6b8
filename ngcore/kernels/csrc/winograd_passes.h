/* Keeps a large value's rounding error out of the windows that do not hold it.
 *
 * Winograd's transforms mix all the cells of a tile, so each output errs in proportion to the largest of them. A tile
 * is therefore computed in passes. A pass writes the outputs whose windows hold a cell of about the tile's own size,
 * and the next reads zeros in place of the cells that only those needed. Most tiles take one pass. One at the edge of
 * a raster's no-data area, or of an area of zeros, takes two. */
#ifndef NG_WINOGRAD_PASSES_H
#define NG_WINOGRAD_PASSES_H

#include <math.h>

#include "common.h"
#include "lanes.h"
#include "output.h"

/* A cell is of the tile's size if it has this share of the tile's energy: its values are then within a factor of 64
 * of the largest cell's. The largest itself has 1/36 at least, so every pass writes something. */
#define LEAST_SHARE (1.0f / 4096)

/* Places in a tile: bit i * (m + 2) + j is the cell in row i and column j, or the output whose window starts there. */
typedef uint64_t places;

struct output_tile {
    int64_t image, row, column; /* of its first target pixel */
    places missing;             /* the outputs that are still to be written */
    places due;                 /* those of them that this pass writes */
};

TEMPLATE places rectangle(int m, int64_t rows, int64_t columns)
{
    places found = 0;
    for (int i = 0; i < rows; i++)
        found |= (((places)1 << columns) - 1) << i * (m + 2);
    return found;
}

TEMPLATE places cells_read_by(int m, places outputs)
{
    places across = outputs | outputs << 1 | outputs << 2;
    return across | across << (m + 2) | across << 2 * (m + 2);
}

/* It also marks places in the last two columns, where no output lies. */
TEMPLATE places outputs_over(int m, int cell)
{
    places own = (places)1 << cell, across = own | own >> 1 | own >> 2;
    return across | across >> (m + 2) | across >> 2 * (m + 2);
}

TEMPLATE vector squares(int side, const float *const cells[], int64_t channel, int64_t width)
{
    vector total = splat(0);
    UNROLLED for (int i = 0; i < side; i++) {
        vector row = splat(0);
        UNROLLED for (int j = 0; j < side; j++) {
            vector x = load_part(cells[i * side + j] + channel, 0, 1, width);
            row = multiply_add(x, x, row);
        }
        total += row;
    }
    return total;
}

/* The sum of the squares of `side` x `side` cells. Each channel counts by its gain, the energy of the weights that read
 * it, since a channel of large numbers with small weights must not hide an outlier in another. */
TEMPLATE float energy(int side, const float *const cells[], const float *gains, int64_t channels)
{
    vector total = splat(0);
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES)
        total = multiply_add(squares(side, cells, channel, LANES), load(gains + channel), total);
    if (channel < channels)
        total = multiply_add(squares(side, cells, channel, channels - channel), load(gains + channel), total);
    return sum_of_lanes(total);
}

/* Settles the tile's `due` outputs. False if its energy is not finite, so that no pass can be trusted. */
TEMPLATE bool choose_outputs(int m, struct output_tile *tile, const float *const cells[], const float *gains,
                             int64_t channels)
{
    const int count = (m + 2) * (m + 2), centre = 2 * (m + 2) + 2;
    float least = LEAST_SHARE * energy(m + 2, cells, gains, channels);
    places waiting = isfinite(least) ? tile->missing : 0;
    /* From the centre, whose few cells lie in all the windows. */
    for (int turn = 0; waiting && turn < count; turn++) {
        int cell = (centre + turn) % count;
        if (waiting & outputs_over(m, cell) && energy(1, cells + cell, gains, channels) >= least)
            waiting &= ~outputs_over(m, cell);
    }
    /* Squares that underflow can leave no cell with its share. */
    tile->due = waiting == tile->missing ? waiting : tile->missing & ~waiting;
    return isfinite(least);
}

#endif
