/* A step is one kernel call, described without pointers to its operands so that it can run on any buffers.
 * Nothing here validates: program.py does, before it builds a step. Offsets, pitches and strides count elements. */
#ifndef NG_STEP_H
#define NG_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPATIAL_AXES = 3, /* depth, height, width; lower ranks get leading axes of length 1 */
    STACK_AXES = 4,   /* the axes in front of a strided matrix */
    MAX_STAGES = 4,
    MAX_INDICES = 4,
    NO_BUFFER = -1,
    NOT_HELD = -1,
    CACHE_LINE = 64,
    /* Winograd's weights are packed in groups of this many output channels. */
    WINOGRAD_COLUMNS = 64,
};

/* steps.pxi lists the same types in the same order. */
enum element { FLOAT32, FLOAT16, BFLOAT16, BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64 };

struct region {
    int64_t buffer, offset, pitch;
    void *address; /* if not NULL, it stands in for the buffer */
    enum element element;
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

/* How four products of bytes are added to a 32-bit sum. All give the exact sum where they may be used. */
enum dots {
    DOTS_WIDE,
    DOTS_SHORT, /* by way of 16 bits, for weights that are too small to overflow those */
    DOTS_FUSED, /* in one instruction */
};

/* What becomes of the int32 sums. integer_layers.py lists the same names in the same order. */
enum rounding { KEEP_SUMS, SCALE_TO_FLOATS, ROUND_FLOATS, ROUND_DOUBLES, ROUND_FIXED_POINT };

/* Serves STEP_INTEGER_CONVOLUTION and STEP_INTEGER_DEPTHWISE. The arrays have an entry for each output channel, and
 * then a panel more. */
struct integer_layer {
    struct convolution convolution;
    struct region x_zero;
    enum dots dots;
    enum rounding rounding;
    const int32_t *weight_sums, *weight_zeros, *bias; /* the zero points are NULL if all are 0 */
    struct region scale;                              /* floats, `pitch` apart from channel to channel */
    const void *multipliers;                          /* doubles, or a row of fractions and one of shifts */
    int64_t multiplier_pitch, y_zero;
};

/* A product of floats with weights of 4, 8 or 16 bits. narrow_weights.h describes their layout. */
struct narrow_product {
    struct region weights; /* FLOAT16, BFLOAT16, or UINT32 for codes */
    int64_t rows, inner, columns, bits, block_size;
    bool has_zeros;
};

struct attention {
    struct strided queries, keys, values, mask, y; /* the mask is floats to add, truths that select, or NO_BUFFER */
    int64_t stack[STACK_AXES], rows, length, depth, width;
    float scale, fill;
    bool fills_true; /* whether the fill replaces the scores where the mask is true, and not where it is false */
    bool clears_nan; /* whether a row whose weights are NaN gives zeros */
};

/* y[layer, row] = x[layer, indices[0][row], indices[1][row], ...], for runs of `cell` elements. */
struct take {
    struct region indices[MAX_INDICES], alarm; /* the alarm is set if an index is out of range */
    int64_t layers, choices[MAX_INDICES], count, rows, cell;
};

struct matmul {
    struct strided a, b, y;
    int64_t stack[STACK_AXES], rows, inner, columns;
};

struct pool {
    struct geometry geometry;
    int64_t channels;
    const float *divisors; /* for each target position, or NULL */
    int64_t divisor;       /* or else for all; with neither, it is a maximum */
    float floor;           /* where the search for that starts */
    bool skips_nan;
};

/* The geometry is that of the pool which it reverses, so the step's target is the geometry's source. */
struct spread {
    struct geometry geometry;
    int64_t channels, cell_pitch; /* a pitch of 0 gives all of a window's cells the same value */
    struct region image;          /* or NO_BUFFER; only the first maximum of this then gets the value */
};

/* A stack of matrices whose cells are runs of `cell` elements. Source rows become target columns. */
struct transpose {
    int64_t rows, columns, cell, source_pitch, target_pitch, stack_rank;
    const int64_t (*stack)[3]; /* the step's table: each axis's length, source stride and target stride */
};

/* instructions.py lists the same names in the same order. */
enum operation {
    LOAD, STORE, NARROW, COPY, NEGATIVE, ABSOLUTE, SIGN, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM,
    LESS, LESS_EQUAL, EQUAL, NOT_EQUAL, WHERE,
    /* Of integers only. */
    POSITION, FLOOR_DIVIDE, MOD, BITWISE_NOT, BITWISE_AND, BITWISE_OR, BITWISE_XOR, LEFT_SHIFT, RIGHT_SHIFT,
    /* Of floats only. */
    RINT, FLOOR, CEIL, SQRT, EXP, LOG, SIN, COS, TANH, SIGMOID, ERF, ROW_SUM, ROW_MEAN, ROW_MAX, ROW_MIN,
};

/* Places number a formula's operands and then its temporaries. A narrow result has one value for each row.
 * NARROW has an element type for its second source. */
struct instruction {
    int32_t operation, narrow, target, sources[3];
    /* For sequences.h: whether it goes on a sequence, which source is the result before, and whether any other
     * instruction reads its own. */
    int32_t follows, held, is_stored;
};

struct formula {
    int64_t stack[STACK_AXES], rows, columns;
    const struct strided *operands; /* the step's table */
    const struct instruction *instructions;
    int64_t operand_count, temporary_count, instruction_count;
};

/* Window steps of which each reads only the one before. The results in between never leave a thread's scratch. */
struct chain {
    const struct step *stages; /* the step's table */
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
    STEP_INTEGER_CONVOLUTION,
    STEP_INTEGER_DEPTHWISE,
    STEP_NARROW_PRODUCT,
    STEP_MATMUL,
    STEP_ATTENTION,
    STEP_POOL,
    STEP_SPREAD,
    STEP_FILTER_GRADIENT,
    STEP_TRANSPOSE,
    STEP_TAKE,
    STEP_FORMULA,
    STEP_INTEGER_FORMULA,
    STEP_CHAIN,
    STEP_PACKING,
    STEP_PEAK,
    STEP_KINDS,
};

/* A step may have a table, which follows it directly. The next step of a program follows that. */
struct step {
    enum step_kind kind;
    int64_t table_bytes;
    struct region x, y;
    struct epilogue epilogue;
    union {
        struct convolution convolution;
        struct integer_layer integer_layer;
        struct narrow_product narrow_product;
        struct matmul matmul;
        struct attention attention;
        struct take take;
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
    double task_cycles;    /* rough */
};

/* The part of the grid that one task computes. */
struct block {
    int64_t layer, row, rows, column, columns;
};

struct kernel {
    /* Sets the step's grid and scratch_bytes, and may lower its threads. */
    void (*plan)(struct step *step);
    void (*run)(const struct step *step, void *const *buffers, struct block block, void *scratch);
};

struct instruction_set {
    const char *name;
    int lanes;
    int panel_width; /* output channels in a register tile */
    bool (*has_fused_dots)(void);
    struct kernel kernels[STEP_KINDS];
};

/* The instruction sets that this CPU can run, best first; NULL after the last. */
const struct instruction_set *ng_instruction_set(int rank);

/* Plans the steps where they lie, and gives the scratch bytes that they need. */
int64_t ng_plan_steps(const struct instruction_set *set, struct step *steps, int64_t count, int threads);

/* One call from Python, which may run steps many times. Zero it, and set `is_interrupted`. */
struct run {
    bool (*is_interrupted)(void); /* asked every tenth of a second, on the calling thread */
    int64_t *scratch;
    double unwatched_cycles, asked;
    char apart[CACHE_LINE]; /* the other threads read only what follows */
    bool stopped;
    char alone[CACHE_LINE];
};

/* False if there is no memory. */
bool ng_reserve_scratch(struct run *run, int64_t bytes);
void ng_end_run(struct run *run);

/* Runs the steps in order, adding each one's time to `seconds` if that is not NULL. False if it was interrupted. */
bool ng_run_steps(struct run *run, const struct instruction_set *set, const struct step *steps, int64_t count,
                  void *const *buffers, double *seconds);

#endif
