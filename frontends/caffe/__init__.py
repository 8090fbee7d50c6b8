"""Caffe: a net in a prototxt, with its weights in a caffemodel."""
