"""Branches, loops and lists, nested at random, with and without writes to a variable."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2


class Program:
    """Random statements, each from a pair of matrices of one shape to another. All draws precede the tracing."""

    def __init__(self, draw, writes):
        self.draw, shape = draw, draw.integers(2, 1, 4)
        draw.hardship.avoid("misfit")  # TensorFlow also checks the shapes of values that no result needs.
        self.start = [draw.ranked(draw.array(shape)) for _ in range(2)]
        self.weight = draw.weight([shape[1]] * 2)
        self.flag = draw.ranked(np.asarray(draw.chance()))
        self.number = draw.ranked(np.int32(draw.integer(-1, 3)))
        self.variable = None
        if writes:
            with draw.graph.as_default():
                self.variable = tf.Variable(draw.array([]), use_resource=True)

    def statement(self, depth):
        kinds = [self.sequence, self.cond, self.cond, self.case, self.loop, self.loop] if depth else [self.plain]
        kind = self.draw.choice(kinds + [self.write] * (self.variable is not None))
        self.draw.notes.append(kind.__name__)
        return kind(depth - 1)

    def plain(self, depth):
        return self.draw.choice(
            [
                lambda a, b: [tf.tanh(tf.matmul(a, self.weight)), b],
                lambda a, b: [b, a],
                lambda a, b: [a, b],
                lambda a, b: [tf.sin(a + b), a * 0.5],
                lambda a, b: [self.start[1], tf.ones_like(b, optimize=False)],
            ]
        )

    def write(self, depth):
        assign = self.draw.choice([tf.assign, tf.assign_add, tf.assign_sub])

        def run(a, b):
            with tf.control_dependencies([a, b]):
                old = self.variable.read_value() + 0
            # A gentle slope, or nested loops would amplify rounding errors beyond the tolerance.
            with tf.control_dependencies([assign(self.variable, tf.cos(0.1 * (tf.reduce_mean(a) + old)))]):
                return [a + old, tf.identity(b)]

        return run

    def sequence(self, depth):
        first, second = self.statement(depth), self.statement(depth)
        return lambda a, b: second(*first(a, b))

    def cond(self, depth):
        then, otherwise, by_data = self.statement(depth), self.statement(depth), self.draw.chance()
        return lambda a, b: tf.cond(
            tf.reduce_sum(a) > 0.1 if by_data else self.flag, lambda: then(a, b), lambda: otherwise(a, b)
        )

    def case(self, depth):
        if not IS_VERSION_2:
            # TensorFlow 1.15 can hang on a Case inside a loop.
            return self.cond(depth)
        branches = [self.statement(depth) for _ in range(3)]
        return lambda a, b: tf.switch_case(self.number, [lambda each=each: each(a, b) for each in branches])

    def loop(self, depth):
        body, count = self.statement(depth), self.draw.choice([self.number, 0, 2, 3])

        def step(i, a, b):
            return [i + 1, *(tf.ensure_shape(y, self.start[0].shape) for y in body(a, b))]

        def run(a, b):
            first = [tf.ensure_shape(x, self.start[0].shape) for x in (a, b)]
            shapes = [tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape([None, None])]
            return tf.while_loop(lambda i, *_: i < count, step, [0, *first], shapes, parallel_iterations=1)[1:]

        return run


def nesting(draw):
    program = Program(draw, writes=False)
    return program.statement(draw.integer(1, 3))(*program.start)


def writing(draw):
    if not draw.has_checkpoint:
        raise ValueError("a variable needs a checkpoint")
    draw.differentiated = []  # TensorFlow's gradient does not follow a value through a write.
    program = Program(draw, writes=True)
    results = program.statement(draw.integer(1, 3))(*program.start)
    with tf.control_dependencies(results):
        return [*results, program.variable.read_value()]


def untaken_branch(draw):
    """The other branch would fail, or has another rank."""
    x, flag = draw.input(draw.shape(1, 3)), draw.ranked(np.asarray(True))
    other = draw.choice([lambda: tf.gather(x, tf.size(x) + 3), lambda: tf.reduce_sum(x), lambda: tf.constant(2.0)])
    return [tf.cond(flag, lambda: x * 2, other), tf.cond(~flag, other, lambda: x[:1])]


def training_switch(draw):
    if not draw.has_checkpoint or tf.get_default_graph() is not draw.graph:
        raise ValueError("the statistics need a checkpoint")
    x, is_training = draw.ranked(draw.array([3, 2, 2, 3])), draw.ranked(np.asarray(draw.chance()))
    scale, offset, mean = (draw.weight([3]) for _ in range(3))

    # TensorFlow takes stored statistics for constants, and the variance here is made from the scale.
    draw.differentiated, draw.held = [0], {scale.op.name, mean.op.name}

    def training():
        y, batch_mean, _ = tf.nn.fused_batch_norm(x, scale, offset)
        with tf.control_dependencies([tf.assign_sub(mean, 0.1 * batch_mean)]):
            return tf.identity(y)

    y = tf.cond(
        is_training,
        training,
        lambda: tf.nn.fused_batch_norm(x, scale, offset, mean, scale**2, 0.1, is_training=False)[0],
    )
    with tf.control_dependencies([y]):
        return [y, mean.read_value() + 0]


def growing(draw):
    draw.hardship.avoid("empty")  # Then it never ends.
    x, limit = draw.ranked(draw.array(draw.integers(2, 1, 3))), draw.integer(0, 7)
    shapes = [tf.TensorShape([None, None])]
    return tf.while_loop(lambda y: tf.shape(y)[0] < limit, lambda y: [tf.concat([y * 2, x], 0)], [x], shapes)


def folding(draw):
    x = draw.ranked(draw.array(draw.shape(2, 3)))
    return [
        tf.map_fn(lambda row: row * tf.reduce_max(row), x),
        tf.scan(lambda total, row: total / 2 + row, x, reverse=draw.chance()),
        draw.choice([tf.foldl, tf.foldr])(lambda total, row: tf.sin(total) - row, x),
    ]


def arrays(draw):
    draw.hardship.avoid("stray")  # It would write an element twice, which only TensorFlow's gradients cannot bear.
    count, width = draw.integer(2, 5), draw.integer(1, 3)
    rows, order = draw.ranked(draw.array([count, width])), draw.random.permutation(count).astype("int32")

    def new(size, **options):
        return tf.TensorArray(tf.float32, size, clear_after_read=False, **options)

    scattered = new(count).scatter(draw.setting(order, "int32"), rows)
    gappy = new(0, dynamic_size=True, element_shape=[width]).write(draw.integer(0, 3), rows[0])
    first = draw.integer(0, count)
    parts = new(2, infer_shape=False).split(rows, [first, count - first])
    return [
        scattered.stack(),
        scattered.gather(order[:2]),
        scattered.concat(),
        new(count).unstack(rows).read(draw.setting(order[0], "int32")),
        gappy.stack(),
        gappy.size(),
        parts.read(1),
        parts.concat(),
    ]


def ordered_array(draw):
    """Writes whose flow nothing takes, which a later access waits for by a control edge."""
    rows = draw.ranked(draw.array([3, 2]))
    handle, flow = draw.op("TensorArrayV3", size=3, dtype=tf.float32, element_shape=[2], clear_after_read=False)
    written = [draw.op("TensorArrayWriteV3", handle=handle, index=i, value=rows[i], flow_in=flow) for i in range(3)]
    draw.differentiated = []
    with tf.control_dependencies(written[1:]):
        flow = tf.identity(written[0]) if draw.chance() else written[0]
        return draw.op("TensorArrayGatherV3", handle=handle, indices=[2, 0, 1], flow_in=flow, dtype=tf.float32)


def mapping_nothing(draw):
    rows = tf.boolean_mask(draw.ranked(draw.array([3, 2])), draw.ranked(draw.array([3], "bool") & draw.chance(0.3)))
    return tf.map_fn(lambda row: tf.stack([row, -row, row]), rows)


def lists(draw):
    draw.hardship.avoid("stray")  # TensorFlow cannot tell the shape of no elements.
    rows, kind = draw.input([3, 2]), {"element_dtype": tf.float32}
    shape = draw.choice([[2], [-1], -1])
    items = draw.choice(
        [
            lambda: draw.op("TensorListFromTensor", tensor=rows, element_shape=shape),
            lambda: draw.op("TensorListScatterV2", tensor=rows, indices=[3, 0, 1], element_shape=[2], num_elements=5),
            lambda: draw.op("EmptyTensorList", element_shape=shape, max_num_elements=-1, **kind),
        ]
    )()
    items = draw.op("TensorListPushBack", input_handle=items, tensor=rows[1] * 2)
    rest, last = draw.op("TensorListPopBack", input_handle=items, element_shape=shape, **kind)
    resized = draw.op("TensorListResize", input_handle=items, size=draw.setting(draw.integer(1, 7), "int32"))
    return [
        last,
        draw.op("TensorListLength", input_handle=rest),
        draw.op("TensorListStack", input_handle=rest, element_shape=[2], **kind),
        draw.op("TensorListStack", input_handle=resized, element_shape=shape, **kind),
        *draw.op(
            "TensorListConcatV2", input_handle=items, element_shape=shape, leading_dims=np.zeros(0, "int64"), **kind
        ),
    ]


FAMILIES = [
    *[nesting, writing] * 3,
    untaken_branch,
    training_switch,
    growing,
    folding,
    mapping_nothing,
    arrays,
    ordered_array,
    lists,
]
