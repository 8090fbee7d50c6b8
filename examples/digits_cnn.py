"""Train a convolutional network to read digits. Its layers find the image's axes by their roles."""

from digits import test_images, test_labels, train_images, train_labels

import ngcore as ng
from ngcore import nn

N = ng.axis("N", role=ng.Role.BATCH)
image = ng.placeholder([N, ng.axis("H", 8, ng.Role.HEIGHT), ng.axis("W", 8, ng.Role.WIDTH)])
label = ng.placeholder([N], "int64")
digit = ng.axis("digit", 10)

nn.seed(0)
network = nn.Sequential(
    nn.Convolution(16, 3, padding="same"),
    nn.BatchNorm(),
    nn.ReLU(),
    nn.Pooling(2),
    nn.Convolution(32, 3, padding="same", activation=nn.ReLU()),
    nn.Dropout(0.25),
    nn.Affine(digit),
)


def loss(image, label):
    return nn.softmax_cross_entropy(network(image), label)


trainer = nn.Trainer(loss, [image, label], nn.Adam(nn.polynomial_rate(0.01, iterations=450), weight_decay=0.01))
losses = trainer.fit(train_images, train_labels, epochs=10)
print(f"loss: {losses[0]:.3f} in the first epoch, {losses[-1]:.3f} in the last")

predict = ng.function([image], ng.argmax(network(image), digit))
print(f"accuracy on held-out images: {(predict(test_images) == test_labels).mean():.1%}")
