"""The functions of torch.nn.functional, written in terms of the operators."""
