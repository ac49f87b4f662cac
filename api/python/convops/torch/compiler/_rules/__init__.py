"""One rule for each of PyTorch's operations that graphs have. Importing them registers them."""

from convops.torch.compiler._rules import elementwise, layers, resizing, rows, shapes

__all__ = ["elementwise", "layers", "resizing", "rows", "shapes"]
