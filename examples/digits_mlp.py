"""Train a network with one hidden layer to read digits."""

from digits import test_images, test_labels, train_images, train_labels

import ngcore as ng
from ngcore import nn

N = ng.axis("N", role=ng.Role.BATCH)
image = ng.placeholder([N, ng.axis("H", 8), ng.axis("W", 8)])
label = ng.placeholder([N], "int64")
digit = ng.axis("digit", 10)

nn.seed(0)
network = nn.Sequential(nn.Affine(128, activation=nn.ReLU()), nn.Dropout(0.2), nn.Affine(digit))


def loss(image, label):
    return nn.softmax_cross_entropy(network(image), label)


trainer = nn.Trainer(loss, [image, label], nn.SGD(0.1, momentum=0.9, nesterov=True))
losses = trainer.fit(train_images, train_labels, epochs=30)
print(f"loss: {losses[0]:.3f} in the first epoch, {losses[-1]:.3f} in the last")

predict = ng.function([image], ng.argmax(network(image), digit))
print(f"accuracy on held-out images: {(predict(test_images) == test_labels).mean():.1%}")
