# cython: language_level=3, auto_pickle=False
"""Carries steps and buffers over to C."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBUF_STRIDES
from cpython.buffer cimport PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cython cimport floating
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, expf
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport strcmp

from ngcore.kernels cimport step as c

import math

import numpy as np

include "routines.pxi"
include "steps.pxi"

STACK_AXES = c.STACK_AXES
MAX_STAGES = c.MAX_STAGES

cdef object ndarray = np.ndarray
# A loop takes the GIL back this often, so that Python sees Ctrl-C.
cdef int64_t ROUNDS_WITHOUT_GIL = 64


def vector_widths():
    """The floats in a vector and in a panel of weights, for each instruction set that this CPU can run, best first."""
    widths = {}
    cdef const c.InstructionSet *found = c.ng_instruction_set(0)
    while found:
        widths[found.name.decode("ascii")] = found.lanes, found.panel_width
        found = c.ng_instruction_set(len(widths))
    return widths


cdef float *checked_address(array, Py_ssize_t index, floats, bint written) except NULL:
    """The first float of a buffer, once that is known to be fit for the steps. It is valid while the array is."""
    if not isinstance(array, ndarray):
        raise ValueError(f"buffer {index} must be a float32 array, not {type(array).__name__}")
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    try:
        if <uintptr_t>view.buf % sizeof(float) or not PyBuffer_IsContiguous(&view, b"C"):
            raise ValueError(f"buffer {index} must be C-contiguous and aligned")
        if strcmp(view.format, b"f") and array.dtype != np.float32:
            raise ValueError(f"buffer {index} must be float32 in native byte order, not {array.dtype}")
        if view.len // sizeof(float) < floats:
            raise ValueError(f"buffer {index} has {array.size} floats and the program needs {floats}")
        if written and view.readonly:
            raise ValueError(f"buffer {index} is read-only and the program writes to it")
        return <float *>view.buf
    finally:
        PyBuffer_Release(&view)


cdef class Steps:
    cdef const c.InstructionSet *instruction_set
    cdef int threads
    cdef c.Step *steps
    cdef int64_t count, capacity, running
    cdef list kept
    cdef dict needs  # for each buffer that is used: how many floats, and whether any is written

    def __cinit__(self, instruction_set, threads):
        self.instruction_set = c.ng_instruction_set(list(vector_widths()).index(instruction_set))
        self.threads = min(threads, INT_MAX)
        self.kept, self.needs = [], {}

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def append(self, Step made, uses=()):
        """`uses` has a buffer's index, the floats needed there and whether they are written, for each operand."""
        cdef void *grown
        if self.running:
            raise RuntimeError("a step cannot be added to a program while it runs")
        if self.count == self.capacity:
            grown = PyMem_Realloc(self.steps, (2 * self.capacity + 1) * sizeof(c.Step))
            if not grown:
                raise MemoryError
            self.steps = <c.Step *>grown
            self.capacity = 2 * self.capacity + 1
        for index, floats, written in uses:
            floats_before, written_before = self.needs.get(index, (0, False))
            self.needs[index] = max(floats, floats_before), written or written_before
        self.kept += made.kept
        self.steps[self.count] = made.step
        c.ng_plan_step(self.instruction_set, &self.steps[self.count], self.threads)
        self.count += 1

    def run(self, tuple buffers, bint timed=False, int64_t rounds=1, advances=()):
        """Gives the seconds of each step if `timed`, and otherwise nothing."""
        cdef Py_ssize_t index, given = len(buffers)
        cdef float **addresses = <float **>PyMem_Calloc(given + 1, sizeof(float *))
        cdef int64_t *moves = <int64_t *>PyMem_Calloc(given + 1, sizeof(int64_t))
        cdef double *seconds = <double *>PyMem_Calloc(self.count + 1, sizeof(double)) if timed else NULL
        self.running += 1
        try:
            if not addresses or not moves or (timed and not seconds):
                raise MemoryError
            for index, (floats, written) in self.needs.items():
                if index >= given:
                    raise ValueError(f"the program uses buffer {index} and was given {given} buffers")
                moves[index] = advances[index] if advances else 0
                reach = (<object>rounds - 1) * abs(moves[index])
                addresses[index] = checked_address(buffers[index], index, floats + reach, written)
                addresses[index] += <int64_t>reach if moves[index] < 0 else 0
            while rounds > ROUNDS_WITHOUT_GIL:
                self.repeat(ROUNDS_WITHOUT_GIL, addresses, moves, given, seconds)
                rounds -= ROUNDS_WITHOUT_GIL
                PyErr_CheckSignals()
            self.repeat(rounds, addresses, moves, given, seconds)
            return [seconds[i] for i in range(self.count)] if timed else []
        finally:
            self.running -= 1
            PyMem_Free(addresses)
            PyMem_Free(moves)
            PyMem_Free(seconds)

    cdef repeat(self, int64_t rounds, float **addresses, const int64_t *moves, Py_ssize_t count, double *seconds):
        cdef bint done = True
        cdef Py_ssize_t index
        with nogil:
            while rounds and done:
                done = c.ng_run_steps(self.instruction_set, self.steps, self.count, addresses, seconds)
                for index in range(count):
                    addresses[index] += moves[index]
                rounds -= 1
        if not done:
            raise MemoryError("no memory for the kernels' scratch space")
