"""The reference kernels' integer arithmetic, step for step, so that the codes come out equal.

Each function takes codes, then the encodings of those and of its result. Whether a ratio of scales is taken in float32
or in float64 follows the kernel too, since it decides a multiplier's last bits.
"""
