/* A step is one kernel call, described without pointers to its operands so that it can run on any buffers.
 * Nothing here validates: program.py does, before it builds a step. Offsets and pitches count floats. */
#ifndef NG_STEP_H
#define NG_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPATIAL_AXES = 3, /* depth, height, width; lower ranks get leading axes of length 1 */
    MAX_RANK = 64,    /* more axes of length 2 or above would overflow an index */
    NO_BUFFER = -1,
    CACHE_LINE = 64,
};

struct region {
    int64_t buffer, offset, pitch;
};

struct geometry {
    int64_t batch;
    int64_t source[SPATIAL_AXES], target[SPATIAL_AXES];
    int64_t size[SPATIAL_AXES], stride[SPATIAL_AXES], dilation[SPATIAL_AXES], before[SPATIAL_AXES];
};

struct epilogue {
    const float *bias;      /* or NULL */
    struct region residual; /* or NO_BUFFER */
    float low, high;
};

/* Serves STEP_CONVOLUTION and STEP_DEPTHWISE. filters.py describes the order of the weights. */
struct convolution {
    struct geometry geometry;
    int64_t groups, inputs, outputs; /* channels in each group */
    const float *weights;
};

struct matmul {
    struct region b;
    int64_t batch, rows, inner, columns, a_step, b_step;
};

struct pool {
    struct geometry geometry;
    int64_t channels;
    const float *divisors; /* NULL for the maximum */
};

/* A stack of matrices whose cells are runs of `cell` floats. Source rows become target columns. */
struct transpose {
    int64_t rows, columns, cell, source_pitch, target_pitch;
    int64_t stack_rank, stack_shape[MAX_RANK], source_strides[MAX_RANK], target_strides[MAX_RANK];
};

struct affine {
    int64_t rows, channels;
    const float *scale; /* or NULL */
};

/* A step's output, seen as `layers` matrices and cut into blocks. Each block is one task. */
struct grid {
    int64_t layers, rows, columns, block_rows, block_columns;
    bool columns_first; /* whether consecutive tasks share their columns, not their rows */
};

enum step_kind { STEP_CONVOLUTION, STEP_DEPTHWISE, STEP_MATMUL, STEP_POOL, STEP_TRANSPOSE, STEP_AFFINE, STEP_KINDS };

struct step {
    enum step_kind kind;
    struct region x, y;
    struct epilogue epilogue;
    union {
        struct convolution convolution;
        struct matmul matmul;
        struct pool pool;
        struct transpose transpose;
        struct affine affine;
    };

    /* Filled in by ng_plan_step. */
    struct grid grid;
    int threads;
    int64_t scratch_bytes; /* for each thread */
};

/* The part of the grid that one task computes. */
struct block {
    int64_t layer, row, rows, column, columns;
};

struct kernel {
    /* Sets the step's grid and scratch_bytes, and may lower its threads. */
    void (*plan)(struct step *step);
    void (*run)(const struct step *step, float *const *buffers, struct block block, void *scratch);
};

struct instruction_set {
    const char *name;
    int panel_width; /* output channels in a register tile */
    struct kernel kernels[STEP_KINDS];
};

/* The instruction sets that this CPU can run, best first; NULL after the last. */
const struct instruction_set *ng_instruction_set(int rank);

void ng_plan_step(const struct instruction_set *set, struct step *step, int threads);

/* Runs the steps in order, timing each if `seconds` is not NULL. False means no memory for scratch. */
bool ng_run_steps(const struct instruction_set *set, const struct step *steps, int64_t count, float *const *buffers,
                  double *seconds);

#endif
