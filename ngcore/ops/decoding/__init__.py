"""Tensors from the bytes that a deployed model is sent: records, images, sound and packed numbers.

Each primitive says what it expects, so that an input can be described, read from a file or drawn at random.
"""

NO_DERIVATIVE = "bytes have no derivative"
