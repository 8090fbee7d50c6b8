"""What a framework spells out in many nodes, where ONNX has a word for it. Each is rewritten before the rules apply."""
