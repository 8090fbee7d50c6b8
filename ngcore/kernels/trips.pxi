# Running the same steps trip after trip, on buffers that change places or move on, and lengths that may change.

cpdef enum Ending:
    FINISHED  # the loop's test has failed
    PAUSED  # after as many trips as it was given
    CRAMPED  # a buffer is too small for the next trip
    UNFIT  # the steps do not serve the next trip's lengths
    FAULTY  # the next trip has gone wrong, and was undone


cdef struct Lent:
    char *first
    int64_t size, position, move, need


cdef object table_of(rows, columns):
    return np.array(rows, INT64).reshape(-1, columns)


@cython.final
cdef class Trips:
    """Made by `Program.trips`, whose `Wiring` describes the arguments."""

    cdef Steps steps
    cdef const int64_t[:, ::1] code, patches, needs, updates, swaps, fills
    cdef int64_t free_count, buffer_count, going, sound, alarm
    cdef const unsigned char[::1] records
    cdef bytes written
    cdef list item_sizes

    def __cinit__(self, Steps steps, code, free_count, buffer_count, updates, swaps, fills, going, sound, alarm):
        self.steps, self.code, self.records = steps, code, bytes(steps.records)
        self.free_count, self.buffer_count = free_count, buffer_count
        self.patches, self.updates = table_of(steps.patches, 2), table_of(updates, 2)
        self.swaps, self.fills = table_of(swaps, 2), table_of(fills, 4)
        self.going, self.sound, self.alarm = going, sound, alarm
        uses = [(*key, items) for key, items in steps.needs.items()]
        uses += [(buffer, 8 if kind == c.ELEMENT_INT64 else 4, True, -1, at + 1) for buffer, at, _, kind in fills]
        uses += [(buffer, size, False, -1, 1) for buffer, size in [(going, 1), (sound, 1), (alarm, 4)] if buffer >= 0]
        self.needs = table_of([(buffer, size, index, items) for buffer, size, _, index, items in uses], 4)
        self.item_sizes, written = [1] * buffer_count, bytearray(buffer_count)
        for buffer, size, is_written, _, _ in uses:
            self.item_sizes[buffer] = max(size, self.item_sizes[buffer])
            written[buffer] |= is_written
        for a, b in swaps:
            self.item_sizes[a] = self.item_sizes[b] = max(self.item_sizes[a], self.item_sizes[b])
            written[a] = written[b] = True
        self.written = bytes(written)

    def run(self, list buffers, list moves, int64_t[::1] free, int64_t most):
        """Take at most so many trips, and give their number and the `Ending`. `free` is updated in place.

        After each trip a buffer moves on by so many bytes. One that moves backwards starts from its last place.
        """
        cdef Py_ssize_t index
        cdef int64_t trips = 0
        cdef Ending ending
        cdef c.Run run
        cdef Lent *lent = <Lent *>PyMem_Calloc(self.buffer_count + 1, sizeof(Lent))
        cdef void **addresses = <void **>PyMem_Calloc(self.buffer_count + 1, sizeof(void *))
        cdef int64_t *lengths = <int64_t *>PyMem_Calloc(self.code.shape[0] + 1, sizeof(int64_t))
        cdef c.Step *steps = <c.Step *>PyMem_Calloc(len(self.records) + 1, 1)
        cdef tuple held = tuple(buffers)
        begin_run(&run)
        try:
            if len(free) != self.free_count:
                raise ValueError(f"the steps have {self.free_count} free lengths, not {len(free)}")
            if not lent or not addresses or not lengths or not steps:
                raise MemoryError
            for index in range(self.buffer_count):
                self.borrow(lent + index, index, held[index], moves[index])
            with nogil:
                ending = self.repeat(&run, lent, addresses, steps, lengths, free, most, &trips)
            raise_if_interrupted(&run)
            return trips, ending
        finally:
            c.ng_end_run(&run)
            PyMem_Free(lent)
            PyMem_Free(addresses)
            PyMem_Free(lengths)
            PyMem_Free(steps)

    cdef borrow(self, Lent *lent, Py_ssize_t index, given, int64_t move):
        cdef Py_buffer view
        cdef int64_t item_size = self.item_sizes[index]
        if not isinstance(given, ndarray):
            raise ValueError(f"buffer {index} must be an array, not {type(given).__name__}")
        PyObject_GetBuffer(given, &view, PyBUF_STRIDES)
        try:
            if (<uintptr_t>view.buf | move) % item_size or not PyBuffer_IsContiguous(&view, b"C"):
                raise ValueError(f"buffer {index} must be C-contiguous and aligned")
            if self.written[index] and view.readonly:
                raise ValueError(f"buffer {index} is read-only and the program writes to it")
            lent.first, lent.size, lent.move = <char *>view.buf, view.len, move
            lent.position = (view.len - view.len % item_size) + move if move < 0 else 0
        finally:
            PyBuffer_Release(&view)

    @cython.wraparound(False)
    @cython.boundscheck(False)
    cdef Ending repeat(
        self,
        c.Run *run,
        Lent *lent,
        void **addresses,
        c.Step *steps,
        int64_t *lengths,
        int64_t[::1] free,
        int64_t most,
        int64_t *trips,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint is_resized = True
        cdef Lent *a
        cdef Lent *b
        while trips[0] < most:
            if is_resized and not self.resize(run, lent, steps, lengths, free):
                return UNFIT
            for i in range(self.buffer_count):
                if lent[i].position < 0 or lent[i].need > lent[i].size - lent[i].position:
                    return CRAMPED
                addresses[i] = lent[i].first + lent[i].position
            if is_resized:
                self.fill(addresses, lengths)
            if not c.ng_run_steps(run, self.steps.instruction_set, steps, self.steps.count, addresses, NULL):
                return PAUSED
            if self.alarm >= 0 and (<float *>addresses[self.alarm])[0]:
                return FAULTY
            if self.sound >= 0 and not (<char *>addresses[self.sound])[0]:
                return FAULTY
            trips[0] += 1
            for i in range(self.buffer_count):
                lent[i].position += lent[i].move
            for i in range(self.swaps.shape[0]):
                a, b = lent + self.swaps[i, 0], lent + self.swaps[i, 1]
                a.first, a.size, b.first, b.size = b.first, b.size, a.first, a.size
            is_resized = False
            for i in range(self.updates.shape[0]):
                is_resized |= free[self.updates[i, 0]] != lengths[self.updates[i, 1]]
                free[self.updates[i, 0]] = lengths[self.updates[i, 1]]
            if self.going >= 0 and not (<char *>addresses[self.going])[0]:
                return FINISHED
        return PAUSED

    @cython.wraparound(False)
    @cython.boundscheck(False)
    cdef bint resize(self, c.Run *run, Lent *lent, c.Step *steps, int64_t *lengths, int64_t[::1] free) noexcept nogil:
        """Put in these lengths and plan for them. False if they break an assumption, or need too much scratch."""
        cdef Py_ssize_t i
        cdef int64_t items
        if not c.ng_evaluate_lengths(<c.LengthRow *>&self.code[0, 0], self.code.shape[0], &free[0], lengths):
            return False
        memcpy(steps, &self.records[0], self.records.shape[0])
        for i in range(self.patches.shape[0]):
            (<int64_t *>(<char *>steps + self.patches[i, 0]))[0] = lengths[self.patches[i, 1]]
        for i in range(self.buffer_count):
            lent[i].need = 0
        for i in range(self.needs.shape[0]):
            items = self.needs[i, 3] if self.needs[i, 2] < 0 else lengths[self.needs[i, 2]]
            lent[self.needs[i, 0]].need = max(lent[self.needs[i, 0]].need, items * self.needs[i, 1])
        return c.ng_reserve_scratch(
            run, c.ng_plan_steps(self.steps.instruction_set, steps, self.steps.count, self.steps.threads)
        )

    @cython.wraparound(False)
    @cython.boundscheck(False)
    cdef void fill(self, void **addresses, const int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t at, length
        cdef void *first
        for i in range(self.fills.shape[0]):
            first, at, length = addresses[self.fills[i, 0]], self.fills[i, 1], lengths[self.fills[i, 2]]
            if self.fills[i, 3] == c.ELEMENT_INT64:
                (<int64_t *>first)[at] = length
            elif self.fills[i, 3] == c.ELEMENT_INT32:
                (<int32_t *>first)[at] = <int32_t>length
            else:
                (<float *>first)[at] = <float>length
