"""The declarations of csrc/step.h."""

from libc.stdint cimport int64_t


cdef extern from "csrc/step.h" nogil:
    enum:
        MAX_RANK
        NO_BUFFER

    enum StepKind "step_kind":
        STEP_CONVOLUTION
        STEP_DEPTHWISE
        STEP_MATMUL
        STEP_POOL
        STEP_TRANSPOSE
        STEP_AFFINE

    struct Region "region":
        int64_t buffer, offset, pitch

    struct Geometry "geometry":
        int64_t batch
        int64_t[3] source, target, size, stride, dilation, before

    struct Epilogue "epilogue":
        const float *bias
        Region residual
        float low, high

    struct Convolution "convolution":
        Geometry geometry
        int64_t groups, inputs, outputs
        const float *weights

    struct Matmul "matmul":
        Region b
        int64_t batch, rows, inner, columns, a_step, b_step

    struct Pool "pool":
        Geometry geometry
        int64_t channels
        const float *divisors

    struct Transpose "transpose":
        int64_t rows, columns, cell, source_pitch, target_pitch, stack_rank
        int64_t[MAX_RANK] stack_shape, source_strides, target_strides

    struct Affine "affine":
        int64_t rows, channels
        const float *scale

    struct Step "step":
        StepKind kind
        Region x, y
        Epilogue epilogue
        Convolution convolution
        Matmul matmul
        Pool pool
        Transpose transpose
        Affine affine

    struct InstructionSet "instruction_set":
        const char *name
        int panel_width

    const InstructionSet *ng_instruction_set(int rank)
    void ng_plan_step(const InstructionSet *set, Step *step, int threads)
    bint ng_run_steps(const InstructionSet *set, const Step *steps, int64_t count, float **buffers, double *seconds)
