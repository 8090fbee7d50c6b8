/* Decision trees. Nothing here validates: forests.py does, before it packs them. */
#ifndef NG_FOREST_H
#define NG_FOREST_H

#include <stdbool.h>
#include <stdint.h>

/* forests.py lists the same names in the same order. */
enum aggregate { AGGREGATE_SUM, AGGREGATE_MEAN, AGGREGATE_MIN, AGGREGATE_MAX };

struct tree {
    int32_t root, depth;
};

/* The nodes, the votes and the base hold floats or doubles; forest_walk.h declares them. */
struct forest {
    const struct tree *trees;
    const void *nodes, *votes, *base;
    int64_t tree_count, targets;
    int64_t steps; /* about how many a row takes through all the trees */
    int aggregate;
    bool doubles;
};

/* From dense rows of `width` features to dense rows of targets. */
void ng_run_forest(const struct forest *forest, const void *x, int64_t rows, int64_t width, void *y, int threads);

#endif
