# cython: language_level=3, auto_pickle=False
"""Carries steps and buffers over to C."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES
from cpython.buffer cimport PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cython cimport floating
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, expf
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from ngcore.kernels cimport step as c

import array
import math

import numpy as np

from ngcore.ir.lengths import Expression
from ngcore.support.limits import check_time

include "routines.pxi"
include "steps.pxi"
include "programs.pxi"
include "trips.pxi"

STACK_AXES = c.STACK_AXES
MAX_STAGES = c.MAX_STAGES
MAX_INDICES = c.MAX_INDICES

cdef object ndarray = np.ndarray


def vector_widths():
    """The floats in a vector and in a panel of weights, for each instruction set that this CPU can run, best first."""
    widths = {}
    cdef const c.InstructionSet *found = c.ng_instruction_set(0)
    while found:
        widths[found.name.decode("ascii")] = found.lanes, found.panel_width
        found = c.ng_instruction_set(len(widths))
    return widths


cdef const c.InstructionSet *named_set(name) except NULL:
    return c.ng_instruction_set(list(vector_widths()).index(name))


def has_fused_dots(instruction_set):
    """Whether this CPU multiplies and adds up four bytes in one instruction."""
    return named_set(instruction_set).has_fused_dots()


def evaluate_lengths(code, given):
    lengths = empty(len(code), INT64)
    holds = c.ng_evaluate_lengths(
        <c.LengthRow *>address(code), len(code), <int64_t *>address(given), <int64_t *>address(lengths)
    )
    return lengths if holds else None
