/* Cuts a step into tasks. How it is cut never changes the order of any sum, so it may depend on the threads. */
#ifndef NG_GRID_H
#define NG_GRID_H

#include "common.h"

enum {
    /* Threads finish about half a task apart, so each should get many. */
    TASKS_PER_THREAD = 16,
    /* Handing over a task and moving its data between cores is worth it from a few microseconds of work. */
    MIN_TASK_CYCLES = 10000,
    /* A run can be interrupted only between tasks. */
    MAX_TASK_CYCLES = 20000000,
};

/* Gives the number of tasks to aim for, and keeps a step with little work to few threads. */
static inline int64_t share_work(struct step *step, double cycles)
{
    double affordable = cycles / MIN_TASK_CYCLES, wanted = (double)TASKS_PER_THREAD * step->threads;
    if (affordable < step->threads)
        step->threads = affordable < 1 ? 1 : (int)affordable;
    step->task_cycles = cycles; /* until the tasks are counted */
    int64_t tasks = step->threads == 1 ? 1 : (int64_t)(affordable < wanted ? affordable : wanted);
    return larger(tasks, (int64_t)(cycles < 1e18 ? cycles : 1e18) / MAX_TASK_CYCLES);
}

static inline struct grid whole_grid(int64_t layers, int64_t rows, int64_t columns)
{
    return (struct grid){layers, rows, columns, .block_rows = rows, .block_columns = columns};
}

static inline int64_t row_blocks(const struct grid *grid) { return divide_up(grid->rows, grid->block_rows); }
static inline int64_t column_blocks(const struct grid *grid) { return divide_up(grid->columns, grid->block_columns); }
static inline int64_t task_count(const struct grid *grid)
{
    return grid->layers * row_blocks(grid) * column_blocks(grid);
}

/* These two shrink the blocks, in multiples of `unit`, until there are about `tasks` of them. */
static inline void split_rows(struct grid *grid, int64_t tasks, int64_t unit)
{
    int64_t pieces = divide_up(tasks, grid->layers * column_blocks(grid));
    grid->block_rows = smaller(grid->block_rows, round_up(divide_up(grid->rows, pieces), unit));
}

static inline void split_columns(struct grid *grid, int64_t tasks, int64_t unit)
{
    int64_t pieces = divide_up(tasks, grid->layers * row_blocks(grid));
    grid->block_columns = smaller(grid->block_columns, round_up(divide_up(grid->columns, pieces), unit));
}

static inline struct block task_block(const struct grid *grid, int64_t task)
{
    int64_t down = row_blocks(grid), across = column_blocks(grid), place = task % (down * across);
    int64_t row = (grid->columns_first ? place % down : place / across) * grid->block_rows;
    int64_t column = (grid->columns_first ? place / down : place % across) * grid->block_columns;
    return (struct block){
        .layer = task / (down * across),
        .row = row,
        .rows = smaller(grid->block_rows, grid->rows - row),
        .column = column,
        .columns = smaller(grid->block_columns, grid->columns - column),
    };
}

#endif
