"""Sequential and nested models, shared and frozen layers, and inputs and outputs in mappings."""

from drawing import VERSION, keras
from sequences import consumed, masked, passed_through, tame


def _block(draw, depth):
    """A layer or a model that keeps 3 features. Parts of it are frozen, which changes the order of its weights."""
    kind = draw.choice("Dense BatchNormalization" + " Sequential Model" * bool(depth))
    if kind == "Sequential":
        first = [keras.layers.InputLayer((3,))] * draw.chance()
        block = keras.models.Sequential(first + [_block(draw, depth - 1) for _ in range(draw.integer(1, 3))])
    elif kind == "Model":
        x, shared = keras.layers.Input((3,)), _block(draw, depth - 1)
        block = keras.models.Model(x, keras.layers.Add()([shared(_block(draw, depth - 1)(x)), shared(x)]))
    else:
        block = draw.layer("Dense", 3, activation="tanh") if kind == "Dense" else draw.layer(kind)
    draw.notes.append(kind)
    if draw.chance(0.25):
        block.trainable = False
        draw.notes.append("frozen")
    return block


def nested(draw):
    tame(draw)
    block, other = _block(draw, 2), _block(draw, 1)
    first, second = block(draw.input(3)), block(other(draw.input(3)))
    return [draw.layer("Subtract")([first, second]), second][:: draw.choice([1, -1])]


def sequential(draw):
    tame(draw)
    draw.input(3)
    first = draw.choice([keras.layers.InputLayer((3,)), draw.layer("Dense", 3, input_shape=(3,))])
    return keras.models.Sequential([first] + [_block(draw, 2) for _ in range(draw.integer(1, 3))])


def shared_between_models(draw):
    tame(draw)
    shared, models = draw.layer("Dense", 3), []
    for _ in range(2):
        x = keras.layers.Input((3,))
        models.append(keras.models.Model(x, draw.layer("Dense", 3)(shared(x))))
    return models[0](models[1](draw.input(3)))


def several_results(draw):
    tame(draw)
    a, b = keras.layers.Input((3,)), keras.layers.Input((2,))
    joined = draw.layer("Concatenate")([a, b])
    inner = keras.models.Model([a, b], [draw.layer("Dense", 2)(joined), draw.layer("Dense", 3)(joined)])
    two, three = inner([draw.input(3), draw.input(2)])
    outputs = [three, *inner([three, two])]
    return dict(zip("cab", outputs)) if VERSION >= (2, 4) and draw.chance() else outputs


def masks_through_models(draw):
    tame(draw)
    x = keras.layers.Input((None, 3))
    inner = keras.models.Model(x, passed_through(draw, x))
    inner = keras.models.Sequential([inner, draw.layer("Dense", 3)]) if draw.chance() else inner
    return consumed(draw, inner(masked(draw)))


def distributed_model(draw):
    tame(draw)
    return draw.layer("TimeDistributed", _block(draw, 2))(draw.input(4, 3))


FAMILIES = [nested, nested, sequential, shared_between_models, several_results, masks_through_models, distributed_model]
