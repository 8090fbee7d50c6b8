/* A step is one kernel call, described without pointers to its operands so that it can run on any buffers.
 * Nothing here validates: program.py does, before it builds a step. Offsets, pitches and strides count floats. */
#ifndef NG_STEP_H
#define NG_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPATIAL_AXES = 3, /* depth, height, width; lower ranks get leading axes of length 1 */
    STACK_AXES = 4,   /* the axes in front of a strided matrix */
    MAX_STAGES = 4,
    NO_BUFFER = -1,
    CACHE_LINE = 64,
    /* Winograd's weights are packed in groups of this many output channels. */
    WINOGRAD_COLUMNS = 64,
};

struct region {
    int64_t buffer, offset, pitch;
    float *address; /* if not NULL, it stands in for the buffer */
};

/* A stack of matrices. The region's pitch leads from row to row. A stride of 0 broadcasts. */
struct strided {
    struct region region;
    int64_t column_stride, stack_strides[STACK_AXES];
};

struct geometry {
    int64_t batch;
    int64_t source[SPATIAL_AXES], target[SPATIAL_AXES];
    int64_t size[SPATIAL_AXES], stride[SPATIAL_AXES], dilation[SPATIAL_AXES], before[SPATIAL_AXES];
};

struct epilogue {
    const float *bias;      /* or NULL */
    struct region residual; /* or NO_BUFFER */
    float slope, low, high;
};

/* Serves STEP_CONVOLUTION, STEP_DEPTHWISE and STEP_WINOGRAD, whose weights packing.h describes. It also serves
 * STEP_FILTER_GRADIENT, which has the gradient of the target in their place. */
struct convolution {
    struct geometry geometry;
    int64_t groups, inputs, outputs; /* channels in each group */
    struct region weights;
    int64_t tile;        /* Winograd: the side of an output tile, 2 or 4 */
    struct region alarm; /* Winograd: a float that is set to 1 if the results cannot be trusted */
};

struct matmul {
    struct strided a, b, y;
    int64_t stack[STACK_AXES], rows, inner, columns;
};

struct pool {
    struct geometry geometry;
    int64_t channels;
    const float *divisors; /* NULL for the maximum */
    float floor;           /* where the search for that starts */
    bool skips_nan;
};

/* The geometry is that of the pool which it reverses, so the step's target is the geometry's source. */
struct spread {
    struct geometry geometry;
    int64_t channels, cell_pitch; /* a pitch of 0 gives all of a window's cells the same value */
    struct region image;          /* or NO_BUFFER; only the first maximum of this then gets the value */
};

/* A stack of matrices whose cells are runs of `cell` floats. Source rows become target columns. */
struct transpose {
    int64_t rows, columns, cell, source_pitch, target_pitch, stack_rank;
    const int64_t (*stack)[3]; /* each axis's length, source stride and target stride */
};

/* formulas.py lists the same names in the same order. */
enum operation {
    COPY, NEGATIVE, ABSOLUTE, SQRT, EXP, TANH, SIGMOID, ERF,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, LESS, LESS_EQUAL, EQUAL, WHERE,
    ROW_SUM, ROW_MEAN, ROW_MAX,
};

/* Places number a formula's operands and then its temporaries. A narrow result has one value for each row. */
struct instruction {
    int32_t operation, narrow, target, sources[3];
};

struct formula {
    int64_t stack[STACK_AXES], rows, columns;
    const struct strided *operands;
    const struct instruction *instructions;
    int64_t operand_count, temporary_count, instruction_count;
};

/* Window steps of which each reads only the one before. The results in between never leave a thread's scratch. */
struct chain {
    const struct step *stages;
    int64_t count;
    int64_t strip; /* rows of the last target that are made at a time; set by the plan */
};

/* The step's source is weights [group * outputs][cells][inputs] as a file holds them: at any address, with strides
 * in bytes. */
struct packing {
    int64_t output_stride, cell_stride, input_stride;
    int64_t groups, outputs, cells, inputs, tile; /* a tile of 0 is for direct convolution */
    const float *scale;                           /* for each output, or NULL */
};

/* A step's output, seen as `layers` matrices and cut into blocks. Each block is one task. */
struct grid {
    int64_t layers, rows, columns, block_rows, block_columns;
    bool columns_first; /* whether consecutive tasks share their columns, not their rows */
};

enum step_kind {
    STEP_CONVOLUTION,
    STEP_DEPTHWISE,
    STEP_WINOGRAD,
    STEP_MATMUL,
    STEP_POOL,
    STEP_SPREAD,
    STEP_FILTER_GRADIENT,
    STEP_TRANSPOSE,
    STEP_FORMULA,
    STEP_CHAIN,
    STEP_PACKING,
    STEP_PEAK,
    STEP_KINDS,
};

struct step {
    enum step_kind kind;
    struct region x, y;
    struct epilogue epilogue;
    union {
        struct convolution convolution;
        struct matmul matmul;
        struct pool pool;
        struct spread spread;
        struct transpose transpose;
        struct formula formula;
        struct chain chain;
        struct packing packing;
        int64_t peak_flops;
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
    int lanes;
    int panel_width; /* output channels in a register tile */
    struct kernel kernels[STEP_KINDS];
};

/* The instruction sets that this CPU can run, best first; NULL after the last. */
const struct instruction_set *ng_instruction_set(int rank);

void ng_plan_step(const struct instruction_set *set, struct step *step, int threads);

/* Runs the steps in order, adding each one's time to `seconds` if that is not NULL. False: no memory for scratch. */
bool ng_run_steps(const struct instruction_set *set, const struct step *steps, int64_t count, float *const *buffers,
                  double *seconds);

#endif
