/* Convolutions and pools in a row, done strip by strip down an image. Each stage keeps just the rows that the next
 * one's windows cover, so a large intermediate image is never written out. Those rows roll: what the next strip
 * still needs is moved up, and only new rows are computed.
 * The grid has a layer for each image, and a row for each row of the last stage's target. */
#ifndef NG_CHAIN_H
#define NG_CHAIN_H

#include "convolution.h"
#include "depthwise.h"
#include "pool.h"

enum {
    HEIGHT = 1,
    WIDTH = 2,
    /* All that the stages keep should leave half of the second-level cache to the source, target and weights. */
    CHAIN_FLOATS = 56 * 1024,
    /* Every task computes again the rows that it shares with its neighbour, so there are few. */
    BANDS_PER_THREAD = 2,
};

static const struct kernel STAGE_KERNELS[STEP_KINDS] = {
    [STEP_CONVOLUTION] = {plan_convolution, run_convolution},
    [STEP_DEPTHWISE] = {plan_depthwise, run_depthwise},
    [STEP_POOL] = {plan_pool, run_pool},
};

struct rows {
    int64_t first, end;
};

static inline struct geometry *stage_geometry(const struct step *stage)
{
    return (struct geometry *)(stage->kind == STEP_POOL ? &stage->pool.geometry : &stage->convolution.geometry);
}

static inline int64_t row_floats(const struct step *stage)
{
    return stage_geometry(stage)->target[WIDTH] * stage->y.pitch;
}

static inline int64_t rows_reached(const struct geometry *geometry, int64_t rows)
{
    return (rows - 1) * geometry->stride[HEIGHT] + (geometry->size[HEIGHT] - 1) * geometry->dilation[HEIGHT] + 1;
}

/* The source rows under the windows of these target rows. */
static inline struct rows rows_under(const struct geometry *geometry, struct rows target)
{
    int64_t first = target.first * geometry->stride[HEIGHT] - geometry->before[HEIGHT];
    int64_t end = target.first < target.end ? first + rows_reached(geometry, target.end - target.first) : first;
    return (struct rows){smaller(larger(first, 0), geometry->source[HEIGHT]),
                         smaller(larger(end, 0), geometry->source[HEIGHT])};
}

/* Sets how many rows each stage's target holds at most, and gives the floats that this takes before the last. */
static inline int64_t count_kept_rows(const struct chain *chain, int64_t strip, int64_t kept[MAX_STAGES])
{
    int64_t floats = 0;
    kept[chain->count - 1] = strip;
    for (int64_t i = chain->count - 1; i > 0; i--) {
        const struct geometry *geometry = stage_geometry(&chain->stages[i]);
        kept[i - 1] = smaller(rows_reached(geometry, kept[i]), geometry->source[HEIGHT]);
        floats += kept[i - 1] * row_floats(&chain->stages[i - 1]);
    }
    return floats;
}

/* A stage for one thread and one image, cut down to these rows of its target and of its source. */
static inline struct step stage_between(const struct step *whole, struct rows source, struct rows target)
{
    struct step stage = *whole;
    struct geometry *geometry = stage_geometry(&stage);
    geometry->batch = 1;
    geometry->before[HEIGHT] += source.first - target.first * geometry->stride[HEIGHT];
    geometry->source[HEIGHT] = source.end - source.first;
    geometry->target[HEIGHT] = target.end - target.first;
    stage.threads = 1;
    stage.scratch_bytes = 0;
    STAGE_KERNELS[stage.kind].plan(&stage);
    return stage;
}

static void plan_chain(struct step *step)
{
    struct chain *chain = &step->chain;
    chain->stages = step_table(step);
    for (int64_t i = 0; i < chain->count; i++) {
        struct step stage = chain->stages[i];
        stage.threads = 1;
        STAGE_KERNELS[stage.kind].plan(&stage);
        step->task_cycles += stage.task_cycles;
    }
    const struct geometry *last = stage_geometry(&chain->stages[chain->count - 1]);
    int64_t kept[MAX_STAGES], bands = step->threads == 1 ? 1 : BANDS_PER_THREAD * step->threads;
    step->grid = whole_grid(last->batch, last->target[HEIGHT], 1);
    split_rows(&step->grid, larger(bands, (int64_t)(step->task_cycles / (4 * MAX_TASK_CYCLES))), 1);
    for (chain->strip = step->grid.block_rows; chain->strip > 1; chain->strip--)
        if (count_kept_rows(chain, chain->strip, kept) <= CHAIN_FLOATS)
            break;
    chain->strip = even_piece(step->grid.block_rows, chain->strip, 1);
    count_kept_rows(chain, chain->strip, kept);

    /* A stage's own scratch does not grow steadily with its rows, so every count is tried. */
    int64_t own = 0;
    for (int64_t i = 0; i < chain->count; i++) {
        for (int64_t rows = 1; rows <= kept[i]; rows++)
            own = larger(own,
                         stage_between(&chain->stages[i], (struct rows){0, 1}, (struct rows){0, rows}).scratch_bytes);
        if (i < chain->count - 1)
            step->scratch_bytes += scratch_size(kept[i] * row_floats(&chain->stages[i]) * sizeof(float));
    }
    step->scratch_bytes += own;
}

static inline struct region region_at(float *address, struct region like)
{
    return (struct region){.pitch = like.pitch, .address = address};
}

/* The same region, from `pixel` on. */
static inline struct region region_from(struct region region, int64_t pixel)
{
    region.offset += pixel * region.pitch;
    return region;
}

static void run_chain(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct chain *chain = &step->chain;
    const int64_t last = chain->count - 1;
    int64_t kept[MAX_STAGES];
    float *images[MAX_STAGES];
    struct rows held[MAX_STAGES] = {0}, wanted[MAX_STAGES];
    count_kept_rows(chain, chain->strip, kept);
    for (int64_t i = 0; i < last; i++)
        images[i] = scratch_take(&scratch, kept[i] * row_floats(&chain->stages[i]) * sizeof(float));

    for (int64_t row = block.row, end = row + block.rows; row < end; row += chain->strip) {
        wanted[last] = (struct rows){row, smaller(row + chain->strip, end)};
        for (int64_t i = last; i > 0; i--)
            wanted[i - 1] = rows_under(stage_geometry(&chain->stages[i]), wanted[i]);

        for (int64_t i = 0; i <= last; i++) {
            const struct step *whole = &chain->stages[i];
            const struct geometry *geometry = stage_geometry(whole);
            /* The last stage's strips never overlap, so it reuses nothing. */
            int64_t floats = row_floats(whole), reused = smaller(held[i].end, wanted[i].end) - wanted[i].first;
            reused = wanted[i].first < held[i].first ? 0 : larger(reused, 0);
            if (reused)
                memmove(images[i], images[i] + (wanted[i].first - held[i].first) * floats,
                        reused * floats * sizeof(float));
            held[i] = wanted[i];
            struct rows fresh = {wanted[i].first + reused, wanted[i].end};
            if (fresh.first == fresh.end)
                continue;

            struct step stage =
                stage_between(whole, i ? held[i - 1] : (struct rows){0, geometry->source[HEIGHT]}, fresh);
            int64_t pixel = (block.layer * geometry->target[HEIGHT] + fresh.first) * geometry->target[WIDTH];
            stage.x =
                i ? region_at(images[i - 1], whole->x) : region_from(whole->x, block.layer * volume(geometry->source));
            stage.y = i < last ? region_at(images[i] + reused * floats, whole->y) : region_from(whole->y, pixel);
            stage.epilogue.residual = region_from(whole->epilogue.residual, pixel);
            if (stage.kind == STEP_POOL && stage.pool.divisors)
                stage.pool.divisors += fresh.first * geometry->target[WIDTH];
            for (int64_t task = 0; task < task_count(&stage.grid); task++)
                STAGE_KERNELS[stage.kind].run(&stage, buffers, task_block(&stage.grid, task), scratch);
        }
    }
}

#endif
