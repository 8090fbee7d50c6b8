/* Turns the windows of a block of target pixels into a table of pointers, so that the arithmetic needs to know
 * nothing of strides, dilation or padding. Each pointer leads to a run of consecutive floats. */
#ifndef NG_WINDOWS_H
#define NG_WINDOWS_H

#include <string.h>

#include "common.h"

struct windows {
    const struct geometry *geometry;
    int64_t pitch, channels;
    int64_t span; /* cells in a run: 1, or a whole row of the window if those lie side by side */
};

struct position {
    int64_t image, at[SPATIAL_AXES];
};

static inline struct position target_position(const struct geometry *geometry, int64_t pixel)
{
    struct position position;
    for (int axis = SPATIAL_AXES - 1; axis >= 0; axis--) {
        position.at[axis] = pixel % geometry->target[axis];
        pixel /= geometry->target[axis];
    }
    position.image = pixel;
    return position;
}

/* Moves on by `pixels`, which reach the end of the row at most. */
static inline void advance(const struct geometry *geometry, struct position *position, int64_t pixels)
{
    position->at[SPATIAL_AXES - 1] += pixels;
    for (int axis = SPATIAL_AXES - 1; axis >= 0 && position->at[axis] == geometry->target[axis]; axis--) {
        position->at[axis] = 0;
        if (axis > 0)
            position->at[axis - 1]++;
        else
            position->image++;
    }
}

/* Where along `axis` the window at `position` has its cell `tap`. */
static inline int64_t source_index(const struct geometry *geometry, const struct position *position, int axis,
                                   int64_t tap)
{
    return position->at[axis] * geometry->stride[axis] + tap * geometry->dilation[axis] - geometry->before[axis];
}

/* The source row that holds row (d, h) of the window at `position`, or NULL if that lies in the padding. */
static inline const float *source_row(const struct windows *windows, const float *x, const struct position *position,
                                      int64_t d, int64_t h)
{
    const int64_t *source = windows->geometry->source;
    int64_t depth = source_index(windows->geometry, position, 0, d);
    int64_t height = source_index(windows->geometry, position, 1, h);
    if (depth < 0 || depth >= source[0] || height < 0 || height >= source[1])
        return NULL;
    return x + ((position->image * source[0] + depth) * source[1] + height) * source[2] * windows->pitch;
}

static inline int64_t run_count(const struct windows *windows)
{
    return volume(windows->geometry->size) / windows->span;
}

static inline int64_t run_length(const struct windows *windows) { return windows->span * windows->channels; }

static inline int64_t table_bytes(const struct windows *windows, int64_t pixels)
{
    return run_count(windows) * pixels * sizeof(float *);
}

/* One run of zeros, then room for copies of the runs that lie only partly in the padding. */
static inline int64_t padding_bytes(const struct windows *windows, int64_t pixels)
{
    int64_t copies = windows->span > 1 ? run_count(windows) * pixels : 0;
    return (1 + copies) * run_length(windows) * sizeof(float);
}

static inline int64_t windows_scratch(const struct windows *windows, int64_t pixels)
{
    return scratch_size(table_bytes(windows, pixels)) + scratch_size(padding_bytes(windows, pixels));
}

struct padding {
    const float *zeros;
    float *free;
};

/* The run that starts at cell `start` of a source row and does not lie wholly inside it. */
static inline const float *padded_run(const struct windows *windows, const float *row, int64_t start,
                                      struct padding *padding)
{
    int64_t first = larger(start, 0), end = smaller(start + windows->span, windows->geometry->source[2]);
    if (first >= end)
        return padding->zeros;
    float *copy = padding->free;
    padding->free += run_length(windows);
    memset(copy, 0, run_length(windows) * sizeof(float));
    memcpy(copy + (first - start) * windows->channels, row + first * windows->pitch,
           (end - first) * windows->channels * sizeof(float));
    return copy;
}

/* Points at the same run of `count` neighbouring windows. `row` is NULL if it lies in the padding. */
static inline void point_along_row(const struct windows *windows, const float *row, int64_t start, int64_t count,
                                   const float **entries, struct padding *padding)
{
    if (!row) {
        for (int64_t i = 0; i < count; i++)
            entries[i] = padding->zeros;
        return;
    }
    int64_t stride = windows->geometry->stride[2], pitch = windows->pitch;
    int64_t last_start = windows->geometry->source[2] - windows->span, first = 0, end = count;
    for (; first < end && start + first * stride < 0; first++)
        entries[first] = padded_run(windows, row, start + first * stride, padding);
    for (; first < end && start + (end - 1) * stride > last_start; end--)
        entries[end - 1] = padded_run(windows, row, start + (end - 1) * stride, padding);
    for (int64_t i = first, offset = (start + first * stride) * pitch; i < end; i++, offset += stride * pitch)
        entries[i] = row + offset;
}

/* Builds the table [run][pixel] for the block's rows, in windows_scratch bytes of `scratch`. */
static const float *const *point_at_windows(const struct windows *windows, const float *x, struct block block,
                                            void *scratch)
{
    const struct geometry *geometry = windows->geometry;
    const float **table = scratch_take(&scratch, table_bytes(windows, block.rows));
    memset(scratch, 0, run_length(windows) * sizeof(float));
    struct padding padding = {.zeros = scratch, .free = (float *)scratch + run_length(windows)};

    struct position position = target_position(geometry, block.row);
    for (int64_t pixel = 0, count; pixel < block.rows; pixel += count) {
        count = smaller(block.rows - pixel, geometry->target[2] - position.at[2]);
        int64_t entry = pixel;
        for (int64_t d = 0; d < geometry->size[0]; d++)
            for (int64_t h = 0; h < geometry->size[1]; h++) {
                const float *row = source_row(windows, x, &position, d, h);
                for (int64_t w = 0; w < geometry->size[2]; w += windows->span, entry += block.rows)
                    point_along_row(windows, row, source_index(geometry, &position, 2, w), count, table + entry,
                                    &padding);
            }
        advance(geometry, &position, count);
    }
    return table;
}

#endif
