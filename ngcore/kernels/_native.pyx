# cython: language_level=3, auto_pickle=False
"""Carries steps and buffers over to C. It trusts its arguments: program.py checks them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ngcore.kernels cimport step as c


def panel_widths():
    """The output channels in a panel of weights, for each instruction set that this CPU can run, best first."""
    widths = {}
    cdef const c.InstructionSet *found = c.ng_instruction_set(0)
    while found:
        widths[found.name.decode("ascii")] = found.panel_width
        found = c.ng_instruction_set(len(widths))
    return widths


cdef float *address(array) except NULL:
    """The first float of a contiguous array, valid while the array is."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef float *first = <float *>view.buf
    PyBuffer_Release(&view)
    return first


cdef c.Region to_region(footprint):
    if footprint is None:
        return c.Region(c.NO_BUFFER, 0, 0)
    return c.Region(footprint.buffer, footprint.offset, footprint.pitch)


cdef c.Step new_step(c.StepKind kind, x, y):
    cdef c.Step step
    step.kind = kind
    step.x = to_region(x)
    step.y = to_region(y)
    step.epilogue.bias = NULL
    step.epilogue.residual = to_region(None)
    step.epilogue.low = -INFINITY
    step.epilogue.high = INFINITY
    return step


cdef class Steps:
    cdef const c.InstructionSet *instruction_set
    cdef int threads
    cdef c.Step *steps
    cdef int64_t count, capacity
    cdef int64_t running
    cdef list constants

    def __cinit__(self, instruction_set, threads):
        self.instruction_set = c.ng_instruction_set(list(panel_widths()).index(instruction_set))
        self.threads = min(threads, INT_MAX)
        self.constants = []

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def convolution(self, x, y, geometry, filter, epilogue):
        cdef c.Step step = new_step(c.STEP_DEPTHWISE if filter.depthwise else c.STEP_CONVOLUTION, x, y)
        step.convolution.geometry = geometry._asdict()
        step.convolution.groups = filter.groups
        step.convolution.inputs = filter.in_channels // filter.groups
        step.convolution.outputs = filter.out_channels // filter.groups
        step.convolution.weights = self.keep(filter.panels)
        self.set_epilogue(&step.epilogue, epilogue)
        self.append(step)

    def matmul(self, a, b, y, batch, rows, inner, columns, a_step, b_step):
        cdef c.Step step = new_step(c.STEP_MATMUL, a._replace(pitch=inner), y._replace(pitch=columns))
        step.matmul.b = to_region(b._replace(pitch=columns))
        step.matmul.batch = batch
        step.matmul.rows = rows
        step.matmul.inner = inner
        step.matmul.columns = columns
        step.matmul.a_step = a_step
        step.matmul.b_step = b_step
        self.append(step)

    def pool(self, x, y, geometry, channels, divisors):
        cdef c.Step step = new_step(c.STEP_POOL, x, y)
        step.pool.geometry = geometry._asdict()
        step.pool.channels = channels
        step.pool.divisors = self.keep(divisors)
        self.append(step)

    def transpose(self, x, y, transposition):
        cdef c.Step step = new_step(c.STEP_TRANSPOSE, x, y)
        step.transpose.rows = transposition.rows.length
        step.transpose.columns = transposition.columns.length
        step.transpose.cell = transposition.cell
        step.transpose.source_pitch = transposition.rows.source_stride
        step.transpose.target_pitch = transposition.columns.target_stride
        step.transpose.stack_rank = len(transposition.stack)
        for index, axis in enumerate(transposition.stack):
            step.transpose.stack_shape[index] = axis.length
            step.transpose.source_strides[index] = axis.source_stride
            step.transpose.target_strides[index] = axis.target_stride
        self.append(step)

    def affine(self, x, y, scale, epilogue):
        cdef c.Step step = new_step(c.STEP_AFFINE, x, y)
        step.affine.rows = y.rows
        step.affine.channels = y.width
        step.affine.scale = self.keep(scale)
        self.set_epilogue(&step.epilogue, epilogue)
        self.append(step)

    def run(self, dict buffers, bint timed):
        """Gives the seconds of each step if `timed`, and otherwise nothing."""
        cdef float **addresses = <float **>PyMem_Calloc(max(buffers, default=0) + 1, sizeof(float *))
        cdef double *seconds = <double *>PyMem_Calloc(self.count, sizeof(double)) if timed else NULL
        cdef bint done
        self.running += 1
        try:
            if not addresses or (timed and not seconds):
                raise MemoryError
            for index, array in buffers.items():
                addresses[index] = address(array)
            with nogil:
                done = c.ng_run_steps(self.instruction_set, self.steps, self.count, addresses, seconds)
            if not done:
                raise MemoryError("no memory for the kernels' scratch space")
            return [seconds[i] for i in range(self.count)] if timed else []
        finally:
            self.running -= 1
            PyMem_Free(addresses)
            PyMem_Free(seconds)

    cdef const float *keep(self, array) except? NULL:
        """The address of an optional array, which then lives as long as the steps do."""
        if array is None:
            return NULL
        self.constants.append(array)
        return address(array)

    cdef set_epilogue(self, c.Epilogue *epilogue, parts):
        bias, residual, epilogue.low, epilogue.high = parts
        epilogue.bias = self.keep(bias)
        epilogue.residual = to_region(residual)

    cdef append(self, c.Step step):
        cdef void *grown
        if self.running:
            raise RuntimeError("a step cannot be added to a program while it runs")
        if self.count == self.capacity:
            grown = PyMem_Realloc(self.steps, (2 * self.capacity + 1) * sizeof(c.Step))
            if not grown:
                raise MemoryError
            self.steps = <c.Step *>grown
            self.capacity = 2 * self.capacity + 1
        c.ng_plan_step(self.instruction_set, &step, self.threads)
        self.steps[self.count] = step
        self.count += 1
