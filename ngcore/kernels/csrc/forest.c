/* Shares a forest's rows among the threads. The walk is bound by scattered loads, so it needs no vector instructions. */
#include "forest.h"

#include <math.h>

#include "grid.h"
#include "threads.h"

enum {
    WALKS = 8,
    /* A tree stays in the cache while these rows go through it, and they stay there for the next tree. */
    BLOCK_ROWS = 1024,
    BLOCK_FEATURES = 1 << 16,
    STEP_CYCLES = 4,
};

struct forest_call {
    const struct forest *forest;
    const void *x;
    void *y;
    int64_t rows, width, block_rows;
};

#define REAL float
#define NAMED(name) name##_of_floats
#include "forest_walk.h"

#define REAL double
#define NAMED(name) name##_of_doubles
#include "forest_walk.h"

void ng_run_forest(const struct forest *forest, const void *x, int64_t rows, int64_t width, void *y, int threads)
{
    if (!rows)
        return;
    double affordable = (double)rows * forest->steps * STEP_CYCLES / MIN_TASK_CYCLES;
    threads = (int)smaller(affordable < threads ? larger((int64_t)affordable, 1) : threads, MAX_THREADS);
    int64_t most = smaller(BLOCK_ROWS, larger(BLOCK_FEATURES / width, 8 * WALKS));
    int64_t blocks = round_up(divide_up(rows, most), threads);
    struct forest_call call = {forest, x, y, rows, width, round_up(divide_up(rows, blocks), WALKS)};
    task_function *run = forest->doubles ? run_block_of_doubles : run_block_of_floats;
    ng_parallel_for(run, &call, divide_up(rows, call.block_rows), threads);
}
