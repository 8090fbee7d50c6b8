/* Turns the windows of a block of target pixels into a table of pointers, so that the arithmetic needs to know
 * nothing of strides, dilation or padding. Each pointer leads to the channels of one cell. */
#ifndef NG_SLIDING_WINDOWS_H
#define NG_SLIDING_WINDOWS_H

#include <string.h>

#include "common.h"

struct windows {
    const struct geometry *geometry;
    int64_t pitch, channels;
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

/* The start of the source row that holds row (d, h) of the window at `position`, or -1 if that lies in the padding. */
static inline int64_t first_source_pixel(const struct geometry *geometry, const struct position *position, int64_t d,
                                         int64_t h)
{
    const int64_t *source = geometry->source;
    int64_t depth = source_index(geometry, position, 0, d), height = source_index(geometry, position, 1, h);
    if (depth < 0 || depth >= source[0] || height < 0 || height >= source[1])
        return -1;
    return ((position->image * source[0] + depth) * source[1] + height) * source[2];
}

/* The same row of floats, or NULL. */
static inline const float *source_row(const struct windows *windows, const float *x, const struct position *position,
                                      int64_t d, int64_t h)
{
    int64_t first = first_source_pixel(windows->geometry, position, d, h);
    return first < 0 ? NULL : x + first * windows->pitch;
}

/* Whether each target pixel reads only the source pixel of the same number. */
static inline bool is_pointwise(const struct geometry *geometry)
{
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        if (geometry->size[axis] != 1 || geometry->stride[axis] != 1 || geometry->before[axis] ||
            geometry->source[axis] != geometry->target[axis])
            return false;
    return true;
}

static inline int64_t cell_count(const struct windows *windows) { return volume(windows->geometry->size); }

static inline int64_t table_bytes(const struct windows *windows, int64_t pixels)
{
    return cell_count(windows) * pixels * sizeof(float *);
}

/* The table, and one cell of zeros. */
static inline int64_t windows_scratch(const struct windows *windows, int64_t pixels)
{
    return scratch_size(table_bytes(windows, pixels)) + scratch_size(windows->channels * sizeof(float));
}

/* Points at `count` cells of a source row, `stride` apart. `row` is NULL if it lies in the padding. */
static inline void point_along_row(const struct windows *windows, const float *row, int64_t start, int64_t stride,
                                   int64_t count, const float **entries, const float *zeros)
{
    int64_t pitch = windows->pitch, first = 0, end = count;
    for (; first < end && (!row || start + first * stride < 0); first++)
        entries[first] = zeros;
    for (; first < end && start + (end - 1) * stride >= windows->geometry->source[2]; end--)
        entries[end - 1] = zeros;
    for (int64_t i = first, offset = (start + first * stride) * pitch; i < end; i++, offset += stride * pitch)
        entries[i] = row + offset;
}

/* Builds the table [cell][pixel] for the block's rows, in windows_scratch bytes of `scratch`. */
static const float *const *point_at_windows(const struct windows *windows, const float *x, struct block block,
                                            void *scratch)
{
    const struct geometry *geometry = windows->geometry;
    const float **table = scratch_take(&scratch, table_bytes(windows, block.rows));
    const float *zeros = memset(scratch, 0, windows->channels * sizeof(float));

    struct position position = target_position(geometry, block.row);
    for (int64_t pixel = 0, count; pixel < block.rows; pixel += count) {
        count = smaller(block.rows - pixel, geometry->target[2] - position.at[2]);
        int64_t entry = pixel;
        for (int64_t d = 0; d < geometry->size[0]; d++)
            for (int64_t h = 0; h < geometry->size[1]; h++) {
                const float *row = source_row(windows, x, &position, d, h);
                for (int64_t w = 0; w < geometry->size[2]; w++, entry += block.rows)
                    point_along_row(windows, row, source_index(geometry, &position, 2, w), geometry->stride[2], count,
                                    table + entry, zeros);
            }
        advance(geometry, &position, count);
    }
    return table;
}

#endif
