# Lists of steps: gathering them, putting in the lengths of one run, and running them.

cdef extern from *:
    """
    static PyObject *time_check;
    /* An exception from a signal's handler or from the time limit stays set, and is raised once the run has stopped. */
    static bool is_interrupted(void)
    {
        PyGILState_STATE state = PyGILState_Ensure();
        PyObject *answer = PyErr_CheckSignals() == 0 ? PyObject_CallNoArgs(time_check) : NULL;
        bool raised = !answer;
        Py_XDECREF(answer);
        PyGILState_Release(state);
        return raised;
    }
    static void begin_run(struct run *run) { *run = (struct run){.is_interrupted = is_interrupted}; }
    static bool has_stopped(const struct run *run) { return run->stopped; }
    """
    void *time_check
    void begin_run(c.Run *run)
    bint raise_if_interrupted "has_stopped"(const c.Run *run) except True

# Signals reach only the main thread, so the time limit cannot be one. The module's own name keeps this alive.
time_check = <void *>check_time


cdef struct Need:
    int64_t count, itemsize
    bint is_written


cdef class Sized:
    """Steps with their lengths put in, and planned for those. Nothing changes them after that."""

    cdef object lengths
    cdef c.Step *steps
    cdef Need *needs  # for each buffer, in bytes
    cdef int64_t count, buffer_count, scratch_bytes

    def __dealloc__(self):
        PyMem_Free(self.steps)
        PyMem_Free(self.needs)

    cdef find_addresses(self, tuple buffers, void **addresses):
        """Each buffer's first place, once it is known to be fit for the steps. That is valid while the array is."""
        cdef Py_ssize_t index
        cdef Py_buffer view
        cdef Need need
        if len(buffers) < self.buffer_count:
            raise ValueError(f"the program uses buffer {self.buffer_count - 1} and was given {len(buffers)} buffers")
        for index in range(self.buffer_count):
            need, given = self.needs[index], buffers[index]
            if not need.itemsize:
                continue
            if not isinstance(given, ndarray):
                raise ValueError(f"buffer {index} must be an array, not {type(given).__name__}")
            PyObject_GetBuffer(given, &view, PyBUF_STRIDES)
            try:
                if <uintptr_t>view.buf % need.itemsize or not PyBuffer_IsContiguous(&view, b"C"):
                    raise ValueError(f"buffer {index} must be C-contiguous and aligned")
                if view.len < need.count:
                    raise ValueError(f"buffer {index} has {view.len} bytes and the program needs {need.count}")
                if need.is_written and view.readonly:
                    raise ValueError(f"buffer {index} is read-only and the program writes to it")
                addresses[index] = view.buf
            finally:
                PyBuffer_Release(&view)


cdef class Steps:
    cdef const c.InstructionSet *instruction_set
    cdef int threads
    cdef int64_t count
    cdef bytearray records
    cdef list kept
    cdef object index_of
    cdef object patches  # pairs of a place in the records and a length's index
    cdef dict needs  # for a buffer, an item's size, whether it is written and a length's index or -1: so many items
    cdef Sized latest

    def __cinit__(self, instruction_set, threads, index_of=None):
        """`index_of` tells where a run will have a length that is no integer."""
        self.instruction_set = named_set(instruction_set)
        self.threads = min(threads, INT_MAX)
        self.records, self.kept, self.needs, self.patches = bytearray(), [], {}, array.array("q")
        self.index_of = index_of

    def append(self, Step made, uses=()):
        """For each operand, `uses` has a buffer's index, its items' size, whether it is written, and how many."""
        for place, length in made.patches:
            self.patches.extend((len(self.records) + place, self.index_of(length)))
        for buffer, itemsize, is_written, items in uses:
            is_fixed = isinstance(items, int)
            key = buffer, itemsize, is_written, -1 if is_fixed else self.index_of(items)
            self.needs[key] = max(items if is_fixed else 0, self.needs.get(key, 0))
        self.records += made.record
        self.kept += made.kept
        self.count += 1
        self.latest = None

    cdef Sized sized(self, lengths):
        cdef Sized made = self.latest
        if made is not None and made.lengths is lengths:
            return made
        cdef const int64_t[::1] known = empty(0, INT64) if lengths is None else lengths
        cdef const int64_t[::1] patches = self.patches
        cdef Py_ssize_t i
        cdef int64_t buffer, itemsize, index, items
        cdef bint is_written
        made = Sized()
        made.lengths, made.count = lengths, self.count
        made.buffer_count = 1 + max([key[0] for key in self.needs], default=-1)
        made.steps = <c.Step *>PyMem_Calloc(len(self.records) + 1, 1)
        made.needs = <Need *>PyMem_Calloc(made.buffer_count + 1, sizeof(Need))
        if not made.steps or not made.needs:
            raise MemoryError
        memcpy(made.steps, <char *>self.records, len(self.records))
        for i in range(0, len(patches), 2):
            (<int64_t *>(<char *>made.steps + patches[i]))[0] = known[patches[i + 1]]
        for (buffer, itemsize, is_written, index), items in self.needs.items():
            made.needs[buffer].count = max(made.needs[buffer].count, itemsize * (items if index < 0 else known[index]))
            made.needs[buffer].itemsize = max(made.needs[buffer].itemsize, itemsize)
            made.needs[buffer].is_written |= is_written
        made.scratch_bytes = c.ng_plan_steps(self.instruction_set, made.steps, made.count, self.threads)
        self.latest = made
        return made

    def run(self, tuple buffers, lengths=None, bint timed=False):
        """Gives the seconds of each step if `timed`, and otherwise nothing."""
        cdef Sized sized = self.sized(lengths)
        cdef void **addresses = <void **>PyMem_Calloc(sized.buffer_count + 1, sizeof(void *))
        cdef double *seconds = <double *>PyMem_Calloc(sized.count + 1, sizeof(double)) if timed else NULL
        cdef c.Run run
        begin_run(&run)
        try:
            if not addresses or (timed and not seconds):
                raise MemoryError
            sized.find_addresses(buffers, addresses)
            if not c.ng_reserve_scratch(&run, sized.scratch_bytes):
                raise MemoryError("no memory for the kernels' scratch space")
            with nogil:
                c.ng_run_steps(&run, self.instruction_set, sized.steps, sized.count, addresses, seconds)
            raise_if_interrupted(&run)
            return [seconds[i] for i in range(sized.count)] if timed else []
        finally:
            c.ng_end_run(&run)
            PyMem_Free(addresses)
            PyMem_Free(seconds)
