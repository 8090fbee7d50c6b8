"""Caffe2: predict and init nets, in binary or text, and minidb files."""
