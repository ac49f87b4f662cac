"""The operators in torch.ops.convops, and how they run."""
