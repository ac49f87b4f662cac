"""ONNX models: their layers, and the commands that run them in ONNX Runtime."""
