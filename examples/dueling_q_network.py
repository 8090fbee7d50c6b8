"""A dueling Q-network (Wang et al., 2016): a state's value, plus each action's advantage less their mean.

The towers join on the action axis by its name. The value has no such axis, so it counts for every action.
"""

import numpy as np

import ngcore as ng
from ngcore import nn

N, STATE, ACTION = ng.axis("N", role=ng.Role.BATCH), ng.axis("state", 4), ng.axis("action", 3)

nn.seed(0)
value = nn.Sequential(nn.Affine(32, activation=nn.ReLU()), nn.Affine([]), name="value")
advantage = nn.Sequential(
    nn.Affine(32, activation=nn.ReLU()), nn.Affine(ACTION), lambda a: a - ng.mean(a, ACTION), name="advantage"
)
q_network = nn.Sequential(nn.Affine(32, activation=nn.ReLU()), nn.Parallel(value, advantage, join="sum"))


def toy_q(states):
    """The first coordinate says how good a state is, and the others how good each action is."""
    return states[:, :1] ** 2 + np.sin(2 * states[:, 1:])


def loss(states, targets):
    return nn.squared_error(q_network(states), targets)


seen, unseen = np.random.default_rng(0).uniform(-1, 1, (2, 1024, 4))
states, targets = ng.placeholder([N, STATE]), ng.placeholder([N, ACTION])
nn.Trainer(loss, [states, targets], nn.Adam(0.005)).fit(seen, toy_q(seen), epochs=30, batch_size=64)

q = q_network(states)
predicted, chosen = ng.function([states], [q, ng.argmax(q, ACTION)])(unseen)
print(f"mean squared error on unseen states: {np.mean((predicted - toy_q(unseen)) ** 2):.4f}")
print(f"best action chosen: {np.mean(chosen == toy_q(unseen).argmax(1)):.1%}")
