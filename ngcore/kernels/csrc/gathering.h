/* For windows over few channels, as in a first layer, where a pointer for every cell would cost more than the cell.
 * The source under each row of windows is copied, with its padding, into a patch. One list of offsets then leads
 * from any window's first float to all its others. */
#ifndef NG_GATHERING_H
#define NG_GATHERING_H

#include "sliding_windows.h"

/* Beyond these, pointers are as good; or the windows skip so much that most of a patch would go unread. */
enum { MOST_GATHERED_CHANNELS = 31, LONGEST_GATHERED_STEP = 16 };

struct gathered {
    const float *const *firsts; /* for each pixel */
    const int64_t *offsets;     /* for each float of a window */
};

static inline bool is_gathered(const struct windows *windows)
{
    const struct geometry *geometry = windows->geometry;
    return windows->channels <= MOST_GATHERED_CHANNELS && cell_count(windows) > 1 &&
           larger(geometry->stride[2], geometry->dilation[2]) <= LONGEST_GATHERED_STEP;
}

static inline int64_t cells_under(const struct geometry *geometry, int64_t pixels)
{
    return (pixels - 1) * geometry->stride[2] + (geometry->size[2] - 1) * geometry->dilation[2] + 1;
}

/* A patch's rows are written in whole vectors and in order, so each has a margin to spill into. */
static inline int64_t patch_pitch(const struct windows *windows, int64_t pixels)
{
    return cells_under(windows->geometry, smaller(pixels, windows->geometry->target[2])) * windows->channels + LANES;
}

static inline int64_t offsets_bytes(const struct windows *windows)
{
    return cell_count(windows) * windows->channels * sizeof(int64_t);
}

static inline int64_t gathering_scratch(const struct windows *windows, int64_t pixels)
{
    const struct geometry *geometry = windows->geometry;
    int64_t patches = divide_up(pixels, geometry->target[2]) + 1, rows = geometry->size[0] * geometry->size[1];
    return scratch_size(pixels * sizeof(float *)) + scratch_size(offsets_bytes(windows)) +
           scratch_size(patches * rows * patch_pitch(windows, pixels) * sizeof(float));
}

static inline void spill_zeros(float *to, int64_t floats)
{
    for (int64_t i = 0; i < floats; i += LANES) {
        store(to + i, splat(0));
        /* Keeps the compiler from making this a call of memset, which takes longer than these few stores. */
        __asm__ volatile("");
    }
}

static inline void spill_copy(float *to, const float *from, int64_t floats)
{
    for (int64_t i = 0; i < floats; i += LANES)
        store(to + i, i + LANES <= floats ? load(from + i) : load_first(from + i, floats - i));
}

/* Cells `start` to `start + count` of a source row, which is NULL if it lies in the padding. */
static inline void gather_row(const struct windows *windows, float *to, const float *row, int64_t start, int64_t count)
{
    int64_t channels = windows->channels, width = row ? windows->geometry->source[2] : 0;
    int64_t first = smaller(larger(-start, 0), count), end = larger(smaller(width - start, count), first);
    spill_zeros(to, first * channels);
    if (windows->pitch == channels && first < end)
        spill_copy(to + first * channels, row + (start + first) * channels, (end - first) * channels);
    else
        for (int64_t cell = first; cell < end; cell++)
            spill_copy(to + cell * channels, row + (start + cell) * windows->pitch, channels);
    spill_zeros(to + end * channels, (count - end) * channels);
}

/* For the block's rows, in gathering_scratch bytes of `scratch`. */
static struct gathered gather_windows(const struct windows *windows, const float *x, struct block block, void *scratch)
{
    const struct geometry *geometry = windows->geometry;
    const int64_t pitch = patch_pitch(windows, block.rows), channels = windows->channels;
    const float **firsts = scratch_take(&scratch, block.rows * sizeof(float *));
    int64_t *const offsets = scratch_take(&scratch, offsets_bytes(windows)), *offset = offsets;
    for (int64_t row = 0; row < geometry->size[0] * geometry->size[1]; row++)
        for (int64_t w = 0, cell = row * pitch; w < geometry->size[2]; w++, cell += geometry->dilation[2] * channels)
            ROLLED for (int64_t channel = 0; channel < channels; channel++) {
                *offset++ = cell + channel;
                __asm__ volatile(""); /* too short to be worth vectors */
            }

    float *patch = scratch;
    struct position position = target_position(geometry, block.row);
    for (int64_t pixel = 0, count; pixel < block.rows; pixel += count) {
        count = smaller(block.rows - pixel, geometry->target[2] - position.at[2]);
        for (int64_t i = 0, step = geometry->stride[2] * channels; i < count; i++)
            firsts[pixel + i] = patch + i * step;
        for (int64_t d = 0; d < geometry->size[0]; d++)
            for (int64_t h = 0; h < geometry->size[1]; h++, patch += pitch)
                gather_row(windows, patch, source_row(windows, x, &position, d, h),
                           source_index(geometry, &position, 2, 0), cells_under(geometry, count));
        advance(geometry, &position, count);
    }
    return (struct gathered){firsts, offsets};
}

#endif
