# Kernels that are called from array to array, outside any program: they also take float64 and text.

# For sharing out the work: rows seldom go further, however deep a tree is.
cdef int USUAL_DEPTH = 16
cdef object empty = np.empty, require = np.require
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INT64 = np.dtype(np.int64)


cdef void *address(array) except? NULL:
    """The first element of a contiguous array. It is valid while the array is."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void *first = view.buf
    PyBuffer_Release(&view)
    return first


cdef struct Matrix:
    void *first
    int64_t rows, columns


cdef object as_matrix(array, dtype, Matrix *matrix):
    """Describes the array that it returns: the given one, or else a dense and aligned copy."""
    if not isinstance(array, ndarray) or (array.dtype is not dtype and array.dtype != dtype):
        raise ValueError(f"the operand must be an array of {dtype}")
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    try:
        if view.ndim != 2:
            raise ValueError(f"the operand must be a matrix, not of rank {view.ndim}")
        if view.len and (<uintptr_t>view.buf % view.itemsize or not PyBuffer_IsContiguous(&view, b"C")):
            return as_matrix(require(array, None, "CA"), dtype, matrix)
        matrix[0] = Matrix(view.buf, view.shape[0], view.shape[1])
        return array
    finally:
        PyBuffer_Release(&view)


cdef class ForestWalk:
    """From rows of features to rows of targets. It trusts the arrays that it is made from: forests.py checks them."""

    cdef c.Forest forest
    cdef int64_t width
    cdef int threads
    cdef object dtype, kept

    def __cinit__(self, trees, nodes, votes, base, int aggregate, int64_t width, threads):
        self.kept, self.width, self.threads = (trees, nodes, votes, base), width, min(threads, INT_MAX)
        self.dtype = FLOAT64 if base.dtype == FLOAT64 else FLOAT32
        self.forest.trees, self.forest.nodes = address(trees), address(nodes)
        self.forest.votes, self.forest.base = address(votes), address(base)
        self.forest.tree_count, self.forest.targets = len(trees), len(base)
        self.forest.steps, self.forest.aggregate = np.minimum(trees[:, 1], USUAL_DEPTH).sum(), aggregate
        self.forest.doubles = self.dtype is FLOAT64

    def __call__(self, features):
        cdef Matrix x
        features = as_matrix(features, self.dtype, &x)
        if x.columns < self.width:
            raise ValueError(f"the trees read {self.width} features, and the rows have {x.columns}")
        result = empty((x.rows, self.forest.targets), self.dtype)
        cdef void *y = address(result)
        with nogil:
            c.ng_run_forest(&self.forest, x.first, x.rows, x.columns, y, self.threads)
        return result


@cython.cdivision(True)
cdef inline float logistic(float x) noexcept nogil:
    return 1 / (1 + expf(-x)) if x >= 0 else expf(x) / (1 + expf(x))


@cython.cdivision(True)
cdef void softmax(float *row, int64_t count) noexcept nogil:
    cdef float largest = row[0], total = 0
    cdef int64_t index
    for index in range(1, count):
        largest = row[index] if row[index] > largest else largest
    for index in range(count):
        row[index] = expf(row[index] - largest)
        total += row[index]
    for index in range(count):
        row[index] /= total


cdef class ClassScores:
    """A link function of each row of float32. With a `total`, a lone score s first becomes [total - s, s]."""

    cdef bint is_logistic, is_softmax, pairs
    cdef float total

    def __cinit__(self, link, total):
        if link not in LINKS:
            raise ValueError(f"there is no link function {link!r}")
        self.is_logistic, self.is_softmax = link == "logistic", link == "softmax"
        self.pairs, self.total = total is not None, total or 0

    def __call__(self, scores):
        cdef Matrix x
        scores = as_matrix(scores, FLOAT32, &x)
        if x.columns < 1 or (self.pairs and x.columns > 1):
            raise ValueError(f"the rows cannot have {x.columns} scores")
        cdef int64_t index, columns = 2 if self.pairs else x.columns
        result = empty((x.rows, columns), FLOAT32)
        cdef float *given = <float *>x.first
        cdef float *y = <float *>address(result)
        with nogil:
            for index in range(x.rows * x.columns):
                if self.pairs:
                    y[2 * index], y[2 * index + 1] = self.total - given[index], given[index]
                else:
                    y[index] = given[index]
            for index in range(x.rows * columns if self.is_logistic else 0):
                y[index] = logistic(y[index])
            for index in range(x.rows if self.is_softmax else 0):
                softmax(y + index * columns, columns)
        return result


LINKS = ("none", "logistic", "softmax")


cdef class BestLabel:
    """The label of each row's first largest score; of a lone score, the second label if it exceeds the threshold."""

    cdef object take, dtype
    cdef double threshold

    def __cinit__(self, labels, dtype, double threshold):
        self.take, self.dtype, self.threshold = labels.take, FLOAT64 if dtype == FLOAT64 else FLOAT32, threshold

    def __call__(self, scores):
        cdef Matrix x
        scores = as_matrix(scores, self.dtype, &x)
        if x.columns < 1:
            raise ValueError("the rows have no scores")
        places = empty(x.rows, INT64)
        if self.dtype is FLOAT64:
            choose(<double *>x.first, x, self.threshold, <int64_t *>address(places))
        else:
            choose(<float *>x.first, x, self.threshold, <int64_t *>address(places))
        return self.take(places)


cdef void choose(floating *scores, Matrix x, double threshold, int64_t *places) noexcept nogil:
    cdef int64_t row, column, best
    for row in range(x.rows):
        best = x.columns == 1 and scores[0] > threshold
        for column in range(1, x.columns):
            best = column if scores[column] > scores[best] else best
        places[row] = best
        scores += x.columns
