"""The declarations of csrc/step.h, csrc/lengths.h and csrc/forest.h."""

from libc.stdint cimport int32_t, int64_t


cdef extern from "csrc/step.h" nogil:
    enum:
        STACK_AXES
        MAX_STAGES
        MAX_INDICES
        NO_BUFFER

    enum StepKind "step_kind":
        STEP_CONVOLUTION
        STEP_DEPTHWISE
        STEP_WINOGRAD
        STEP_INTEGER_CONVOLUTION
        STEP_INTEGER_DEPTHWISE
        STEP_NARROW_PRODUCT
        STEP_MATMUL
        STEP_ATTENTION
        STEP_POOL
        STEP_SPREAD
        STEP_FILTER_GRADIENT
        STEP_TRANSPOSE
        STEP_TAKE
        STEP_FORMULA
        STEP_INTEGER_FORMULA
        STEP_CHAIN
        STEP_PACKING
        STEP_PEAK

    enum Element "element":
        ELEMENT_INT32 "INT32"
        ELEMENT_INT64 "INT64"

    struct Region "region":
        int64_t buffer, offset, pitch
        void *address
        Element element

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

    struct IntegerLayer "integer_layer":
        Convolution convolution
        Region x_zero, scale
        int dots, rounding
        const int32_t *weight_sums
        const int32_t *weight_zeros
        const int32_t *bias
        const void *multipliers
        int64_t multiplier_pitch, y_zero

    struct NarrowProduct "narrow_product":
        Region weights
        int64_t rows, inner, columns, bits, block_size
        bint has_zeros

    struct Attention "attention":
        Strided queries, keys, values, mask, y
        int64_t[STACK_AXES] stack
        int64_t rows, length, depth, width
        float scale, fill
        bint fills_true, clears_nan

    struct Take "take":
        Region[MAX_INDICES] indices
        Region alarm
        int64_t[MAX_INDICES] choices
        int64_t layers, count, rows, cell

    struct Matmul "matmul":
        Strided a, b, y
        int64_t[STACK_AXES] stack
        int64_t rows, inner, columns

    struct Pool "pool":
        Geometry geometry
        int64_t channels, divisor
        const float *divisors
        float floor
        bint skips_nan

    struct Spread "spread":
        Geometry geometry
        int64_t channels, cell_pitch
        Region image

    struct Transpose "transpose":
        int64_t rows, columns, cell, source_pitch, target_pitch, stack_rank

    struct Formula "formula":
        int64_t[STACK_AXES] stack
        int64_t rows, columns, operand_count, temporary_count, instruction_count
        const void *instructions

    struct Chain "chain":
        int64_t count

    struct Packing "packing":
        int64_t output_stride, cell_stride, input_stride, groups, outputs, cells, inputs, tile
        const float *scale

    struct Step "step":
        StepKind kind
        int64_t table_bytes
        Region x, y
        Epilogue epilogue
        Convolution convolution
        IntegerLayer integer_layer
        NarrowProduct narrow_product
        Matmul matmul
        Attention attention
        Take take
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
        bint (*has_fused_dots)()

    struct Run "run":
        pass

    const InstructionSet *ng_instruction_set(int rank)
    int64_t ng_plan_steps(const InstructionSet *set, Step *steps, int64_t count, int threads)
    bint ng_reserve_scratch(Run *run, int64_t bytes)
    bint ng_run_steps(
        Run *run, const InstructionSet *set, const Step *steps, int64_t count, void **buffers, double *seconds
    )
    void ng_end_run(Run *run)


cdef extern from "csrc/lengths.h" nogil:
    struct LengthRow "length_row":
        pass

    bint ng_evaluate_lengths(const LengthRow *rows, int64_t count, const int64_t *given, int64_t *lengths)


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
