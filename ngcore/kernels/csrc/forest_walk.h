/* The walk through a forest, for the including file's REAL and NAMED.
 *
 * Which way a row goes cannot be predicted, so no step branches. Several walks advance together instead, and hide each
 * other's loads: those of many rows through one tree, or of one row through many trees. A leaf leads to itself, so a
 * walk that has arrived waits for the rest. Votes are counted in the order of the trees either way. */

/* A feature passes two, one or none of the comparisons with the bounds: it is inside them, outside them, or NaN. */
struct NAMED(node) {
    union {
        struct {
            REAL low, high;
        };
        struct {
            int32_t first_vote, end_vote;
        };
    };
    int32_t feature, next[3];
};

struct NAMED(vote) {
    REAL weight;
    int32_t target;
};

/* Lane i reads the row at `x + i * pitch`. */
TEMPLATE void NAMED(descend)(const struct NAMED(node) *nodes, const REAL *x, int64_t pitch, int32_t depth,
                             uint32_t places[WALKS])
{
    for (uint32_t moved = 1; depth > 0 && moved; depth--) {
        moved = 0;
        UNROLLED for (int lane = 0; lane < WALKS; lane++) {
            const struct NAMED(node) *node = nodes + places[lane];
            REAL feature = x[lane * pitch + node->feature];
            uint32_t next = (uint32_t)node->next[(feature >= node->low) + (node->high >= feature)];
            moved |= next ^ places[lane];
            places[lane] = next;
        }
    }
}

/* An extreme is NaN until its first vote. */
TEMPLATE void NAMED(count)(const struct NAMED(node) *leaf, const struct NAMED(vote) *votes, REAL *y, int aggregate)
{
    ROLLED for (int32_t index = leaf->first_vote, end = leaf->end_vote; index < end; index++) {
        REAL weight = votes[index].weight, *total = y + votes[index].target;
        if (aggregate < AGGREGATE_MIN)
            *total += weight;
        else if (*total != *total || (aggregate == AGGREGATE_MIN ? weight < *total : weight > *total))
            *total = weight;
    }
}

TEMPLATE void NAMED(walk)(const struct forest *forest, const REAL *x, int64_t rows, int64_t width, REAL *y, int aggregate)
{
    const struct NAMED(node) *nodes = forest->nodes;
    const struct NAMED(vote) *votes = forest->votes;
    const struct tree *trees = forest->trees;
    int64_t targets = forest->targets, tree_count = forest->tree_count, grouped = rows - rows % WALKS;
    uint32_t places[WALKS];
    for (int64_t tree = 0; grouped && tree < tree_count; tree++)
        for (int64_t row = 0; row < grouped; row += WALKS) {
            UNROLLED for (int lane = 0; lane < WALKS; lane++)
                places[lane] = (uint32_t)trees[tree].root;
            NAMED(descend)(nodes, x + row * width, width, trees[tree].depth, places);
            UNROLLED for (int lane = 0; lane < WALKS; lane++)
                NAMED(count)(nodes + places[lane], votes, y + (row + lane) * targets, aggregate);
        }
    for (int64_t row = grouped; row < rows; row++)
        for (int64_t first = 0; first < tree_count; first += WALKS) {
            int32_t depth = 0;
            UNROLLED for (int lane = 0; lane < WALKS; lane++) {
                struct tree tree = trees[smaller(first + lane, tree_count - 1)];
                places[lane] = (uint32_t)tree.root;
                depth = (int32_t)larger(depth, tree.depth);
            }
            NAMED(descend)(nodes, x + row * width, 0, depth, places);
            UNROLLED for (int lane = 0; lane < WALKS; lane++)
                if (first + lane < tree_count)
                    NAMED(count)(nodes + places[lane], votes, y + row * targets, aggregate);
        }
}

static void NAMED(run_block)(void *context, int64_t task, int seat)
{
    (void)seat;
    const struct forest_call *call = context;
    const struct forest *forest = call->forest;
    int64_t first = task * call->block_rows, rows = smaller(call->block_rows, call->rows - first);
    int64_t targets = forest->targets;
    const REAL *x = (const REAL *)call->x + first * call->width, *base = forest->base;
    REAL *y = (REAL *)call->y + first * targets;
    bool sums = forest->aggregate < AGGREGATE_MIN;
    for (int64_t index = 0; index < rows * targets; index++)
        y[index] = sums ? 0 : NAN;
    if (sums)
        NAMED(walk)(forest, x, rows, call->width, y, AGGREGATE_SUM);
    else
        NAMED(walk)(forest, x, rows, call->width, y, forest->aggregate);
    REAL divisor = forest->aggregate == AGGREGATE_MEAN ? (REAL)forest->tree_count : 1;
    for (int64_t row = 0; row < rows; row++, y += targets)
        for (int64_t target = 0; target < targets; target++)
            y[target] = (sums || y[target] == y[target] ? y[target] / divisor : 0) + base[target];
}

#undef REAL
#undef NAMED
