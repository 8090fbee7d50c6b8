"""The declarations of csrc/step.h and csrc/forest.h."""

from libc.stdint cimport int64_t


cdef extern from "csrc/step.h" nogil:
    enum:
        STACK_AXES
        MAX_STAGES
        NO_BUFFER

    enum StepKind "step_kind":
        STEP_CONVOLUTION
        STEP_DEPTHWISE
        STEP_WINOGRAD
        STEP_MATMUL
        STEP_POOL
        STEP_SPREAD
        STEP_FILTER_GRADIENT
        STEP_TRANSPOSE
        STEP_FORMULA
        STEP_CHAIN
        STEP_PACKING
        STEP_PEAK

    struct Region "region":
        int64_t buffer, offset, pitch
        float *address

    struct Strided "strided":
        Region region
        int64_t column_stride
        int64_t[STACK_AXES] stack_strides

    struct Geometry "geometry":
        int64_t batch
        int64_t[3] source, target, size, stride, dilation, before

    struct Epilogue "epilogue":
        const float *bias
        Region residual
        float slope, low, high

    struct Convolution "convolution":
        Geometry geometry
        int64_t groups, inputs, outputs, tile
        Region weights, alarm

    struct Matmul "matmul":
        Strided a, b, y
        int64_t[STACK_AXES] stack
        int64_t rows, inner, columns

    struct Pool "pool":
        Geometry geometry
        int64_t channels
        const float *divisors
        float floor
        bint skips_nan

    struct Spread "spread":
        Geometry geometry
        int64_t channels, cell_pitch
        Region image

    struct Transpose "transpose":
        int64_t rows, columns, cell, source_pitch, target_pitch, stack_rank
        const void *stack

    struct Formula "formula":
        int64_t[STACK_AXES] stack
        int64_t rows, columns, operand_count, temporary_count, instruction_count
        const Strided *operands
        const void *instructions

    struct Chain "chain":
        const void *stages
        int64_t count

    struct Packing "packing":
        int64_t output_stride, cell_stride, input_stride, groups, outputs, cells, inputs, tile
        const float *scale

    struct Step "step":
        StepKind kind
        Region x, y
        Epilogue epilogue
        Convolution convolution
        Matmul matmul
        Pool pool
        Spread spread
        Transpose transpose
        Formula formula
        Chain chain
        Packing packing
        int64_t peak_flops

    struct InstructionSet "instruction_set":
        const char *name
        int lanes, panel_width

    const InstructionSet *ng_instruction_set(int rank)
    void ng_plan_step(const InstructionSet *set, Step *step, int threads)
    bint ng_run_steps(const InstructionSet *set, const Step *steps, int64_t count, float **buffers, double *seconds)


cdef extern from "csrc/forest.h" nogil:
    struct Forest "forest":
        const void *trees
        const void *nodes
        const void *votes
        const void *base
        int64_t tree_count, targets, steps
        int aggregate
        bint doubles

    void ng_run_forest(const Forest *forest, const void *x, int64_t rows, int64_t width, void *y, int threads)
