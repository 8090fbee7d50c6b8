# Fills in the structs of csrc/step.h. It trusts its arguments: program.py and filters.py check them.


cdef class Step:
    cdef c.Step step
    cdef list kept  # whatever the struct points into

    def __cinit__(self, c.StepKind kind):
        self.kept = []
        self.step.kind = kind
        self.step.epilogue.residual.buffer = c.NO_BUFFER
        self.step.epilogue.slope = 1
        self.step.epilogue.low = -INFINITY
        self.step.epilogue.high = INFINITY

    cdef void *keep(self, array) except? NULL:
        """The address of an optional array, which then lives as long as the step does."""
        if array is None:
            return NULL
        self.kept.append(array)
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        cdef void *first = view.buf
        PyBuffer_Release(&view)
        return first

    cdef c.Region region(self, buffer, int64_t offset, int64_t pitch):
        if isinstance(buffer, int):
            return c.Region(buffer, offset, pitch, NULL)
        return c.Region(0, offset, pitch, <float *>self.keep(buffer.array))

    cdef c.Region rows(self, footprint):
        if footprint is None:
            return c.Region(c.NO_BUFFER, 0, 0, NULL)
        return self.region(footprint.buffer, footprint.offset, footprint.pitch)

    cdef c.Strided strided(self, operand):
        cdef c.Strided result
        buffer, offset, strides = operand
        result.region = self.region(buffer, offset, strides[c.STACK_AXES])
        result.column_stride = strides[c.STACK_AXES + 1]
        result.stack_strides = strides[:c.STACK_AXES]
        return result


cdef Step between(c.StepKind kind, x, y):
    cdef Step made = Step(kind)
    made.step.x, made.step.y = made.rows(x), made.rows(y)
    return made


def convolution(x, y, geometry, filter, panels, bias, residual, float slope, float low, float high, alarm):
    kind = c.STEP_WINOGRAD if filter.tile else c.STEP_DEPTHWISE if filter.depthwise else c.STEP_CONVOLUTION
    cdef Step made = between(kind, x, y)
    cdef c.Convolution *own = &made.step.convolution
    own.geometry = geometry._asdict()
    own.groups, own.tile = filter.groups, filter.tile
    own.inputs, own.outputs = filter.in_channels // filter.groups, filter.out_channels // filter.groups
    own.weights = made.rows(panels)
    own.alarm = made.rows(alarm)
    made.step.epilogue = c.Epilogue(<float *>made.keep(bias), made.rows(residual), slope, low, high)
    return made


def filter_gradient(x, gradient, y, geometry, groups):
    cdef Step made = between(c.STEP_FILTER_GRADIENT, x, y)
    cdef c.Convolution *own = &made.step.convolution
    own.geometry = geometry._asdict()
    own.groups, own.inputs, own.outputs = groups, x.width // groups, gradient.width // groups
    own.weights = made.rows(gradient)
    return made


def spread(x, y, geometry, cell_pitch, image):
    cdef Step made = between(c.STEP_SPREAD, x, y)
    made.step.spread.geometry = geometry._asdict()
    made.step.spread.channels, made.step.spread.cell_pitch = y.width, cell_pitch
    made.step.spread.image = made.rows(image)
    return made


def matmul(a, b, y, stack, rows, inner, columns):
    cdef Step made = Step(c.STEP_MATMUL)
    cdef c.Matmul *own = &made.step.matmul
    own.a, own.b, own.y = made.strided(a), made.strided(b), made.strided(y)
    own.stack = stack
    own.rows, own.inner, own.columns = rows, inner, columns
    return made


def pool(x, y, geometry, channels, divisors, floor):
    cdef Step made = between(c.STEP_POOL, x, y)
    made.step.pool.geometry = geometry._asdict()
    made.step.pool.channels = channels
    made.step.pool.divisors = <float *>made.keep(divisors)
    made.step.pool.floor = -np.inf if floor is None else floor
    made.step.pool.skips_nan = floor is not None
    return made


def transpose(x, y, transposition):
    cdef Step made = between(c.STEP_TRANSPOSE, x, y)
    cdef c.Transpose *own = &made.step.transpose
    stack, rows, columns, own.cell = transposition
    own.rows, own.source_pitch = rows.length, rows.source_stride
    own.columns, own.target_pitch = columns.length, columns.target_stride
    own.stack_rank, own.stack = len(stack), made.keep(np.array(stack, np.int64))
    return made


def formula(shape, operands, instructions, temporaries):
    cdef Step made = Step(c.STEP_FORMULA)
    cdef c.Formula *own = &made.step.formula
    cdef c.Strided *table = <c.Strided *>made.keep(np.empty(len(operands) * sizeof(c.Strided), np.uint8))
    for index, operand in enumerate(operands):
        table[index] = made.strided(operand)
    own.stack = shape[:c.STACK_AXES]
    own.rows, own.columns = shape[-2], shape[-1]
    own.operands, own.operand_count, own.temporary_count = table, len(operands), temporaries
    own.instructions, own.instruction_count = made.keep(np.array(instructions, np.int32)), len(instructions)
    return made


def chain(list stages):
    cdef Step made = Step(c.STEP_CHAIN)
    cdef c.Step *table = <c.Step *>made.keep(np.empty(len(stages) * sizeof(c.Step), np.uint8))
    for index, stage in enumerate(stages):
        table[index] = (<Step?>stage).step
    made.kept += stages
    made.step.chain.stages, made.step.chain.count = table, len(stages)
    return made


def packing(source, byte_strides, panels, filter, scale):
    """`source` is a footprint, or an array at any address."""
    cdef Step made = between(c.STEP_PACKING, None if isinstance(source, np.ndarray) else source, panels)
    cdef c.Packing *own = &made.step.packing
    if isinstance(source, np.ndarray):
        made.step.x.address = <float *>made.keep(source)
    own.scale = <float *>made.keep(scale)
    own.output_stride, own.cell_stride, own.input_stride = byte_strides
    own.groups, own.tile = 1 if filter.depthwise else filter.groups, filter.tile
    own.outputs, own.inputs = filter.out_channels // own.groups, filter.in_channels // filter.groups
    own.cells = math.prod(filter.size)
    return made


def peak(flops):
    cdef Step made = Step(c.STEP_PEAK)
    made.step.peak_flops = flops
    return made
