"""Direct future prediction (Dosovitskiy and Koltun, 2017): a dueling network with more axes.

For each action it predicts several measurements at several times ahead. A goal weighs those to choose an action.
"""

import numpy as np

import ngcore as ng
from ngcore import nn

N, STATE, ACTION = ng.axis("N", role=ng.Role.BATCH), ng.axis("state", 4), ng.axis("action", 3)
AHEAD, MEASUREMENT = ng.axis("ahead", 3), ng.axis("measurement", 2)

nn.seed(0)
expectation = nn.Sequential(nn.Affine(32, activation=nn.ReLU()), nn.Affine([AHEAD, MEASUREMENT]))
advantage = nn.Sequential(
    nn.Affine(32, activation=nn.ReLU()), nn.Affine([ACTION, AHEAD, MEASUREMENT]), lambda a: a - ng.mean(a, ACTION)
)
predictor = nn.Sequential(nn.Affine(32, activation=nn.ReLU()), nn.Parallel(expectation, advantage, join="sum"))


def toy_future(states):
    """[state, action, ahead, measurement]: health and ammunition, which drift further with time."""
    health, ammunition = states[:, :1] + np.sin(2 * states[:, 1:]), states[:, :1] ** 2 - states[:, 1:]
    return np.einsum("mna,t->natm", [health, ammunition], [0.25, 0.5, 1.0])


def loss(states, taken, observed):
    """An agent sees only what follows from the action that it took."""
    is_taken = taken == ng.constant(np.arange(3), [ACTION])
    return nn.squared_error(ng.sum(ng.where(is_taken, predictor(states), 0), ACTION), observed)


random = np.random.default_rng(0)
seen, unseen = random.uniform(-1, 1, (2, 2048, 4))
actions = random.integers(3, size=len(seen))
outcomes = toy_future(seen)[np.arange(len(seen)), actions]

states, taken = ng.placeholder([N, STATE]), ng.placeholder([N], "int64")
inputs = [states, taken, ng.placeholder([N, AHEAD, MEASUREMENT])]
nn.Trainer(loss, inputs, nn.Adam(0.005)).fit(seen, actions, outcomes, epochs=25, batch_size=64)

future, goal = predictor(states), ng.placeholder([MEASUREMENT])
act = ng.function([states, goal], [future, ng.argmax(ng.sum(future * goal, keep=[N, ACTION]), ACTION)])
predicted, chosen = act(unseen, [1, 0])
print(f"mean squared error on unseen states: {np.mean((predicted - toy_future(unseen)) ** 2):.4f}")
print(f"healthiest action chosen: {np.mean(chosen == toy_future(unseen)[:, :, -1, 0].argmax(1)):.1%}")
