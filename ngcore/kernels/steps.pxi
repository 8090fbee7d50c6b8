# Fills in the structs of csrc/step.h. It trusts its arguments: the Python code of this package checks them.

# In the order of `enum element`.
ELEMENTS = {
    name: code
    for code, name in enumerate("float32 float16 bfloat16 bool int8 uint8 int16 uint16 int32 uint32 int64".split())
}
cdef dict element_codes = {}


cpdef c.Element element_of(dtype) except *:
    """A dtype's name is slow to get."""
    if dtype not in element_codes:
        element_codes[dtype] = ELEMENTS[dtype.name]
    return element_codes[dtype]


cdef class Step:
    cdef bytearray record  # the struct, and then its table
    cdef c.Step *step
    cdef list kept  # whatever the struct points into
    cdef list patches  # places in the record, each with the length that a run will put there

    def __cinit__(self, c.StepKind kind, Py_ssize_t table_bytes=0):
        self.record, self.kept, self.patches = bytearray(sizeof(c.Step) + table_bytes), [], []
        self.step = <c.Step *><char *>self.record
        self.step.kind, self.step.table_bytes = kind, table_bytes
        self.step.epilogue.residual.buffer = c.NO_BUFFER
        self.step.epilogue.slope = 1
        self.step.epilogue.low = -INFINITY
        self.step.epilogue.high = INFINITY

    cdef void *keep(self, given) except? NULL:
        """The address of an optional array, which then lives as long as the step does."""
        if given is None:
            return NULL
        self.kept.append(given)
        cdef Py_buffer view
        PyObject_GetBuffer(given, &view, PyBUF_STRIDES)
        cdef void *first = view.buf
        PyBuffer_Release(&view)
        return first

    cdef put(self, int64_t *field, length):
        if isinstance(length, Expression):
            self.patches.append((<char *>field - <char *>self.step, length))
        else:
            field[0] = length

    cdef put_all(self, int64_t *field, lengths):
        for length in lengths:
            self.put(field, length)
            field += 1

    cdef region(self, c.Region *region, buffer, offset, pitch, dtype):
        if isinstance(buffer, int):
            region.buffer = buffer
        else:
            region.buffer, region.address = 0, self.keep(buffer.array)
        region.element = element_of(dtype)
        self.put(&region.offset, offset)
        self.put(&region.pitch, pitch)

    cdef rows(self, c.Region *region, footprint):
        if footprint is None:
            region.buffer = c.NO_BUFFER
        else:
            self.region(region, footprint.buffer, footprint.offset, footprint.pitch, footprint.dtype)

    cdef strided(self, c.Strided *target, operand):
        if operand is None:
            target.region.buffer = c.NO_BUFFER
            return
        buffer, offset, strides, dtype = operand
        self.region(&target.region, buffer, offset, strides[c.STACK_AXES], dtype)
        self.put(&target.column_stride, strides[c.STACK_AXES + 1])
        self.put_all(target.stack_strides, strides[:c.STACK_AXES])

    cdef geometry(self, c.Geometry *own, geometry):
        self.put(&own.batch, geometry.batch)
        self.put_all(own.source, geometry.source)
        self.put_all(own.target, geometry.target)
        self.put_all(own.size, geometry.size)
        self.put_all(own.stride, geometry.stride)
        self.put_all(own.dilation, geometry.dilation)
        self.put_all(own.before, geometry.before)

    cdef convolution(self, c.Convolution *own, geometry, filter, weights):
        self.geometry(&own.geometry, geometry)
        own.groups = filter.groups
        own.inputs, own.outputs = filter.in_channels // filter.groups, filter.out_channels // filter.groups
        self.rows(&own.weights, weights)

    cdef epilogue(self, epilogue):
        cdef c.Epilogue *own = &self.step.epilogue
        bias, residual, own.low, own.high, own.slope = epilogue
        own.bias = <float *>self.keep(bias)
        self.rows(&own.residual, residual)


cdef Step between(c.StepKind kind, x, y, Py_ssize_t table_bytes=0):
    cdef Step made = Step(kind, table_bytes)
    made.rows(&made.step.x, x)
    made.rows(&made.step.y, y)
    return made


def convolution(x, y, geometry, filter, panels, epilogue, alarm):
    kind = c.STEP_WINOGRAD if filter.tile else c.STEP_DEPTHWISE if filter.depthwise else c.STEP_CONVOLUTION
    cdef Step made = between(kind, x, y)
    made.convolution(&made.step.convolution, geometry, filter, panels)
    made.step.convolution.tile = filter.tile
    made.rows(&made.step.convolution.alarm, alarm)
    made.epilogue(epilogue)
    return made


def integer_layer(x, y, geometry, filter, panels, x_zero, bias, rounding, scale, multipliers, y_zero, epilogue):
    cdef Step made = between(c.STEP_INTEGER_DEPTHWISE if filter.depthwise else c.STEP_INTEGER_CONVOLUTION, x, y)
    cdef c.IntegerLayer *own = &made.step.integer_layer
    made.convolution(&own.convolution, geometry, filter, panels)
    made.rows(&own.x_zero, x_zero)
    own.dots, own.rounding, own.y_zero = filter.dots, rounding, y_zero
    own.weight_sums, own.weight_zeros = <int32_t *>made.keep(filter.sums), <int32_t *>made.keep(filter.zeros)
    own.bias = <int32_t *>made.keep(bias)
    if scale is not None:
        made.region(&own.scale, scale.buffer, scale.offset, scale.strides[0], scale.dtype)
    if multipliers is not None:
        own.multipliers, own.multiplier_pitch = made.keep(multipliers), multipliers.shape[-1]
    made.epilogue(epilogue)
    return made


def narrow_product(x, y, weights, panels, epilogue):
    cdef Step made = between(c.STEP_NARROW_PRODUCT, x, y)
    cdef c.NarrowProduct *own = &made.step.narrow_product
    made.rows(&own.weights, panels)
    made.put(&own.rows, x.rows)
    own.inner, own.columns, own.bits = weights.inner, weights.columns, weights.bits
    own.block_size, own.has_zeros = weights.block_size, weights.has_zeros
    made.epilogue(epilogue)
    return made


def filter_gradient(x, gradient, y, geometry, groups):
    cdef Step made = between(c.STEP_FILTER_GRADIENT, x, y)
    cdef c.Convolution *own = &made.step.convolution
    made.geometry(&own.geometry, geometry)
    own.groups, own.inputs, own.outputs = groups, x.width // groups, gradient.width // groups
    made.rows(&own.weights, gradient)
    return made


def spread(x, y, geometry, cell_pitch, image):
    cdef Step made = between(c.STEP_SPREAD, x, y)
    cdef c.Spread *own = &made.step.spread
    made.geometry(&own.geometry, geometry)
    made.put(&own.channels, y.width)
    made.put(&own.cell_pitch, cell_pitch)
    made.rows(&own.image, image)
    return made


def matmul(a, b, y, stack, rows, inner, columns):
    cdef Step made = Step(c.STEP_MATMUL)
    cdef c.Matmul *own = &made.step.matmul
    made.strided(&own.a, a)
    made.strided(&own.b, b)
    made.strided(&own.y, y)
    made.put_all(own.stack, stack)
    made.put(&own.rows, rows)
    made.put(&own.inner, inner)
    made.put(&own.columns, columns)
    return made


def attention(queries, keys, values, mask, y, stack, sizes, scoring):
    cdef Step made = Step(c.STEP_ATTENTION)
    cdef c.Attention *own = &made.step.attention
    made.strided(&own.queries, queries)
    made.strided(&own.keys, keys)
    made.strided(&own.values, values)
    made.strided(&own.mask, mask)
    made.strided(&own.y, y)
    made.put_all(own.stack, stack)
    made.put(&own.rows, sizes.rows)
    made.put(&own.length, sizes.length)
    made.put(&own.depth, sizes.depth)
    made.put(&own.width, sizes.width)
    own.scale, own.fill, own.fills_true, own.clears_nan = scoring
    return made


def take(x, indices, y, alarm, layers, choices, rows, cell):
    cdef Step made = between(c.STEP_TAKE, x, y)
    cdef c.Take *own = &made.step.take
    for own.count, index in enumerate(indices, 1):
        made.rows(&own.indices[own.count - 1], index)
    made.rows(&own.alarm, alarm)
    made.put(&own.layers, layers)
    made.put_all(own.choices, choices)
    made.put(&own.rows, rows)
    made.put(&own.cell, cell)
    return made


def pool(x, y, geometry, divisors, divisor, floor):
    cdef Step made = between(c.STEP_POOL, x, y)
    cdef c.Pool *own = &made.step.pool
    made.geometry(&own.geometry, geometry)
    made.put(&own.channels, x.width)
    made.put(&own.divisor, divisor)
    own.divisors = <float *>made.keep(divisors)
    own.floor, own.skips_nan = -np.inf if floor is None else floor, floor is not None
    return made


def transpose(x, y, transposition):
    stack, rows, columns, cell = transposition
    cdef Step made = between(c.STEP_TRANSPOSE, x, y, 3 * len(stack) * sizeof(int64_t))
    cdef c.Transpose *own = &made.step.transpose
    made.put(&own.cell, cell)
    made.put(&own.rows, rows.length)
    made.put(&own.source_pitch, rows.source_stride)
    made.put(&own.columns, columns.length)
    made.put(&own.target_pitch, columns.target_stride)
    own.stack_rank = len(stack)
    made.put_all(<int64_t *>(made.step + 1), [number for axis in stack for number in axis])
    return made


def formula(shape, operands, instructions, temporaries, bint of_integers):
    kind = c.STEP_INTEGER_FORMULA if of_integers else c.STEP_FORMULA
    cdef Step made = Step(kind, len(operands) * sizeof(c.Strided))
    cdef c.Formula *own = &made.step.formula
    cdef Py_ssize_t index
    for index, operand in enumerate(operands):
        made.strided(<c.Strided *>(made.step + 1) + index, operand)
    made.put_all(own.stack, shape[:c.STACK_AXES])
    made.put(&own.rows, shape[-2])
    made.put(&own.columns, shape[-1])
    own.operand_count, own.temporary_count = len(operands), temporaries
    own.instructions, own.instruction_count = made.keep(instructions), len(instructions)
    return made


def chain(list stages):
    cdef Step stage, made = Step(c.STEP_CHAIN, len(stages) * sizeof(c.Step))
    cdef Py_ssize_t index
    for index, stage in enumerate(stages, 1):
        made.step[index] = stage.step[0]
        made.patches += [(index * sizeof(c.Step) + place, length) for place, length in stage.patches]
        made.kept += stage.kept
    made.step.chain.count = len(stages)
    return made


def packing(source, byte_strides, panels, filter, scale):
    """`source` is a footprint, or an array at any address."""
    cdef Step made = between(c.STEP_PACKING, None if isinstance(source, np.ndarray) else source, panels)
    cdef c.Packing *own = &made.step.packing
    if isinstance(source, np.ndarray):
        made.step.x.address = made.keep(source)
    own.scale = <float *>made.keep(scale)
    made.put(&own.output_stride, byte_strides[0])
    made.put(&own.cell_stride, byte_strides[1])
    made.put(&own.input_stride, byte_strides[2])
    own.groups, own.tile = 1 if filter.depthwise else filter.groups, filter.tile
    own.outputs, own.inputs = filter.out_channels // own.groups, filter.in_channels // filter.groups
    own.cells = math.prod(filter.size)
    return made


def peak(flops):
    cdef Step made = Step(c.STEP_PEAK)
    made.step.peak_flops = flops
    return made
