"""Single operations on NumPy arrays and DLPack tensors."""
