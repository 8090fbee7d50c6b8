/* softmax(queries @ keys' * scale + mask) @ values, a tile of keys at a time with a running softmax, so that the scores
 * are never held whole. The grid has a layer for each head and a row for each query.
 *
 * Queries run along the lanes. Keys and values are then read where they lie, and the softmax needs no sum across
 * lanes. A few queries, as in decoding, would leave the lanes empty, and go one by one. */
#ifndef NG_ATTENTION_H
#define NG_ATTENTION_H

#include "functions.h"
#include "grid.h"
#include "product.h"
#include "transpose.h"

enum {
    /* With the queries and the totals, their scores fit in the first-level cache. */
    KEY_TILE = 12 * TILE_ROWS,
    FEW_QUERIES = LANES / 4,
    ROW_KEY_TILE = 16 * LANES,
};

struct attention_scratch {
    float scores[KEY_TILE * PANEL_WIDTH], mask[KEY_TILE * PANEL_WIDTH];
    const float *keys[KEY_TILE];
    int64_t value_offsets[KEY_TILE];
};

static void plan_attention(struct step *step)
{
    const struct attention *attention = &step->attention;
    int64_t heads = stack_height(attention->stack), channels = attention->depth + attention->width;
    double rows = (double)larger(attention->rows, FEW_QUERIES);
    share_work(step, (double)heads * rows * (double)attention->length * (double)(channels + 16) / (2 * LANES));
    step->grid = whole_grid(heads, attention->rows, 1);
    step->grid.block_rows = PANEL_WIDTH;
    step->scratch_bytes = scratch_size(sizeof(struct attention_scratch)) +
                          scratch_size(attention->depth * PANEL_WIDTH * sizeof(float)) +
                          scratch_size(attention->width * PANEL_WIDTH * sizeof(float)) +
                          scratch_size(attention->depth * sizeof(int64_t)) +
                          scratch_size(attention->width * sizeof(float *));
}

/* One head's operands, from a block's first query on. */
struct head {
    const float *queries, *keys, *values;
    const char *mask;
    float *y;
};

/* A mask's element as a float. A truth becomes 1 where the score is to be replaced. */
static inline float mask_at(const struct attention *attention, const char *mask, int64_t row, int64_t key)
{
    int64_t at = row * attention->mask.region.pitch + key * attention->mask.column_stride;
    if (attention->mask.region.element == BOOL)
        return (mask[at] != 0) == attention->fills_true;
    return ((const float *)mask)[at];
}

TEMPLATE vector masked(const struct attention *attention, bool selects, vector scores, vector mask)
{
    return selects ? choose(mask == splat(0), scores, splat(attention->fill)) : scores + mask;
}

/* Where all scores so far are -inf, their weights must be 0 and not NaN. */
TEMPLATE vector finite_shift(vector peak) { return without(peak == splat(-INFINITY), peak); }

TEMPLATE vector normalized(const struct attention *attention, vector total, vector weight)
{
    vector y = total / weight;
    return attention->clears_nan ? where_only(weight > splat(0), y) : y;
}

/* The mask of these keys, as [key][query]; or as [key], if it is the same for all queries. */
static void lay_out_mask(const struct attention *attention, const char *mask, int64_t rows, int64_t first, int64_t keys,
                         float *to)
{
    const struct strided *layout = &attention->mask;
    if (!layout->region.pitch) {
        for (int64_t key = 0; key < keys; key++)
            to[key] = mask_at(attention, mask, 0, first + key);
    } else if (layout->region.element == FLOAT32 && layout->column_stride == 1) {
        transpose_floats((const float *)mask + first, layout->region.pitch, to, PANEL_WIDTH, rows, keys);
    } else {
        for (int64_t row = 0; row < rows; row++)
            for (int64_t key = 0; key < keys; key++)
                to[key * PANEL_WIDTH + row] = mask_at(attention, mask, row, first + key);
    }
}

/* For each query: its highest score so far, and the sum of its weights when that has the weight 1. */
struct running_softmax {
    vector peaks[TILE_VECTORS], sums[TILE_VECTORS];
};

/* Turns the scores into weights, and scales the first `width` rows of totals to go with them. */
TEMPLATE void weigh_scores(int vectors, const struct attention *attention, struct running_softmax *running,
                           float *scores, const float *mask, int64_t keys, float *totals, int64_t width)
{
    const struct attention own = *attention;
    const bool selects = own.mask.region.element == BOOL, is_shared = !own.mask.region.pitch;
    vector peaks[TILE_VECTORS], shifts[TILE_VECTORS], factors[TILE_VECTORS], sums[TILE_VECTORS] = {0};
    UNROLLED for (int v = 0; v < vectors; v++)
        peaks[v] = running->peaks[v];
    for (int64_t key = 0, at = 0; key < keys; key++, at += PANEL_WIDTH)
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector x = load(scores + at + v * LANES);
            if (mask) {
                x = masked(&own, selects, x, is_shared ? splat(mask[key]) : load(mask + at + v * LANES));
                store(scores + at + v * LANES, x);
            }
            peaks[v] = raised_to(peaks[v], x);
        }
    UNROLLED for (int v = 0; v < vectors; v++) {
        shifts[v] = finite_shift(peaks[v]);
        factors[v] = softmax_exponential(running->peaks[v] - shifts[v]);
    }
    for (int64_t at = 0; at < keys * PANEL_WIDTH; at += PANEL_WIDTH)
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector weights = softmax_exponential(load(scores + at + v * LANES) - shifts[v]);
            store(scores + at + v * LANES, weights);
            sums[v] += weights;
        }
    UNROLLED for (int v = 0; v < vectors; v++)
        running->peaks[v] = peaks[v], running->sums[v] = multiply_add(running->sums[v], factors[v], sums[v]);
    for (int64_t at = 0; at < width * PANEL_WIDTH; at += PANEL_WIDTH)
        UNROLLED for (int v = 0; v < vectors; v++)
            store(totals + at + v * LANES, load(totals + at + v * LANES) * factors[v]);
}

static void weigh_tile(const struct attention *attention, struct running_softmax *running, int64_t rows, float *scores,
                       const float *mask, int64_t keys, float *totals, int64_t width)
{
    if (rows <= LANES)
        weigh_scores(1, attention, running, scores, mask, keys, totals, width);
    else if (rows <= 2 * LANES)
        weigh_scores(2, attention, running, scores, mask, keys, totals, width);
    else if (rows <= 3 * LANES && TILE_VECTORS > 3)
        weigh_scores(3, attention, running, scores, mask, keys, totals, width);
    else
        weigh_scores(TILE_VECTORS, attention, running, scores, mask, keys, totals, width);
}

static void attend_in_lanes(const struct attention *attention, struct head head, int64_t rows, void *memory)
{
    const int64_t depth = attention->depth, width = attention->width, vectors = divide_up(rows, LANES);
    struct attention_scratch *scratch = scratch_take(&memory, sizeof *scratch);
    float *queries = scratch_take(&memory, depth * PANEL_WIDTH * sizeof(float));
    float *totals = scratch_take(&memory, width * PANEL_WIDTH * sizeof(float));
    int64_t *key_offsets = scratch_take(&memory, depth * sizeof(int64_t));
    const float **values = memory;
    /* Stale scratch could hold subnormal numbers, which are slow even in lanes that are not stored. */
    if (rows < PANEL_WIDTH)
        memset(queries, 0, depth * PANEL_WIDTH * sizeof(float));
    if (rows < PANEL_WIDTH && head.mask && attention->mask.region.pitch)
        memset(scratch->mask, 0, smaller(KEY_TILE, attention->length) * PANEL_WIDTH * sizeof(float));
    /* They are written last, and lie too far apart for the hardware to foresee them. */
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < width; column += CACHE_LINE / sizeof(float))
            __builtin_prefetch(head.y + row * attention->y.region.pitch + column, 1, 2);
    transpose_floats(head.queries, attention->queries.region.pitch, queries, PANEL_WIDTH, rows, depth);
    for (int64_t at = 0; at < depth * PANEL_WIDTH; at += LANES)
        store(queries + at, load(queries + at) * splat(attention->scale));
    for (int64_t k = 0; k < depth; k++)
        key_offsets[k] = k * attention->keys.column_stride;
    for (int64_t key = 0; key < KEY_TILE; key++)
        scratch->value_offsets[key] = key * attention->values.region.pitch;

    struct slice scoring = {.sources = scratch->keys, .runs = 1, .length = depth, .weights = queries, .width = rows,
                            .offsets = attention->keys.column_stride == 1 ? NULL : key_offsets,
                            .sums = scratch->scores, .first = true};
    struct slice mixing = {.sources = values, .rows = width, .runs = 1, .offsets = scratch->value_offsets,
                           .weights = scratch->scores, .width = rows, .sums = totals};
    struct running_softmax running;
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
        running.peaks[v] = splat(-INFINITY), running.sums[v] = splat(0);
    const int64_t tile = even_piece(attention->length, KEY_TILE, TILE_ROWS);
    for (int64_t first = 0; first < attention->length; first += tile) {
        const int64_t keys = scoring.rows = mixing.length = smaller(tile, attention->length - first);
        for (int64_t key = 0; key < keys; key++)
            scratch->keys[key] = head.keys + (first + key) * attention->keys.region.pitch;
        multiply_slice(&scoring);
        if (head.mask)
            lay_out_mask(attention, head.mask, rows, first, keys, scratch->mask);
        weigh_tile(attention, &running, rows, scratch->scores, head.mask ? scratch->mask : NULL, keys, totals,
                   first ? width : 0);
        for (int64_t column = 0; column < width; column++)
            values[column] = head.values + first * attention->values.region.pitch + column;
        mixing.first = first == 0;
        multiply_slice(&mixing);
    }
    for (int64_t v = 0; v < vectors; v++)
        for (int64_t at = v * LANES; at < width * PANEL_WIDTH; at += PANEL_WIDTH)
            store(totals + at, normalized(attention, load(totals + at), running.sums[v]));
    transpose_floats(totals, PANEL_WIDTH, head.y, attention->y.region.pitch, width, rows);
}

static inline float dot(const float *a, const float *b, int64_t count)
{
    vector sum = splat(0);
    for (; count >= LANES; count -= LANES, a += LANES, b += LANES)
        sum = multiply_add(load(a), load(b), sum);
    return sum_of_lanes(count ? multiply_add(load_first(a, count), load_first(b, count), sum) : sum);
}

/* total = total * factor + weights @ values, for `width` columns that end in the vector `vectors - 1`. */
TEMPLATE void mix_values(int vectors, int64_t width, float *total, float factor, const float *weights,
                         const float *values, int64_t pitch, int64_t keys)
{
    vector sums[4] = {0};
    for (int64_t key = 0; key < keys; key++, values += pitch)
        UNROLLED for (int v = 0; v < vectors; v++)
            sums[v] = multiply_add(splat(weights[key]), load_part(values, v, vectors, width), sums[v]);
    UNROLLED for (int v = 0; v < vectors; v++)
        store(total + v * LANES, multiply_add(load(total + v * LANES), splat(factor), sums[v]));
}

static void attend_one_query(const struct attention *attention, struct head head, int64_t row, void *memory)
{
    struct attention_scratch *scratch = scratch_take(&memory, sizeof *scratch);
    const int64_t width = attention->width, pitch = attention->values.region.pitch;
    const float *query = head.queries + row * attention->queries.region.pitch;
    float *scores = scratch->scores, *total = memset(memory, 0, round_up(width, LANES) * sizeof(float));
    float peak = -INFINITY, weight = 0;
    for (int64_t first = 0; first < attention->length; first += ROW_KEY_TILE) {
        const int64_t keys = smaller(ROW_KEY_TILE, attention->length - first);
        float highest = peak;
        for (int64_t key = 0; key < keys; key++) {
            const float *own = head.keys + (first + key) * attention->keys.region.pitch;
            float score = dot(query, own, attention->depth) * attention->scale;
            if (head.mask) {
                float mask = mask_at(attention, head.mask, row, first + key);
                score = attention->mask.region.element != BOOL ? score + mask : mask ? attention->fill : score;
            }
            scores[key] = score, highest = score > highest ? score : highest;
        }
        store(scores + keys, splat(-INFINITY));
        vector shift = finite_shift(splat(highest)), sum = splat(0);
        for (int64_t key = 0; key < keys; key += LANES) {
            vector weights = softmax_exponential(load(scores + key) - shift);
            store(scores + key, weights);
            sum += weights;
        }
        float factor = softmax_exponential(splat(peak) - shift)[0];
        peak = highest, weight = weight * factor + sum_of_lanes(sum);
        const float *values = head.values + first * pitch;
        int64_t column = 0;
        for (; column + 4 * LANES <= width; column += 4 * LANES)
            mix_values(4, 4 * LANES, total + column, factor, scores, values + column, pitch, keys);
        for (; column < width; column += LANES)
            mix_values(1, smaller(LANES, width - column), total + column, factor, scores, values + column, pitch, keys);
    }
    for (int64_t column = 0; column < width; column += LANES)
        store_first(head.y + row * attention->y.region.pitch + column,
                    normalized(attention, load(total + column), splat(weight)), smaller(LANES, width - column));
}

static void run_attention(const struct step *step, void *const *buffers, struct block block, void *scratch)
{
    const struct attention *attention = &step->attention;
    int64_t index[STACK_AXES];
    stack_index(attention->stack, block.layer, index);
    const bool has_mask = attention->mask.region.buffer != NO_BUFFER;
    const struct head head = {
        .queries = strided_cell(&attention->queries, buffers, index, block.row, 0),
        .keys = strided_cell(&attention->keys, buffers, index, 0, 0),
        .values = strided_cell(&attention->values, buffers, index, 0, 0),
        .mask = has_mask ? strided_cell(&attention->mask, buffers, index, block.row, 0) : NULL,
        .y = strided_cell(&attention->y, buffers, index, block.row, 0),
    };
    if (block.rows > FEW_QUERIES || attention->keys.column_stride != 1)
        return attend_in_lanes(attention, head, block.rows, scratch);
    for (int64_t row = 0; row < block.rows; row++)
        attend_one_query(attention, head, row, scratch);
}

#endif
