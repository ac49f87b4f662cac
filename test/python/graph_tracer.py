"""Builds a graph and, node by node, what PyTorch makes of it in float64."""

from dataclasses import dataclass

import numpy as np
import torch

import convops


@dataclass
class Traced:
    name: str
    value: torch.Tensor


class Tracer:
    def __init__(self, seed=0):
        self.dice = np.random.default_rng(seed)
        self.inputs, self.constants, self.nodes = {}, {}, []

    def noise(self, *shape):
        return self.dice.standard_normal(shape).astype(np.float32)

    def input(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return Traced(name, torch.tensor(array.copy()).double())

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return Traced(name, torch.tensor(array).double())

    def node(self, op, inputs, function, **keys):
        """`function` takes the inputs' values. An input may be a number, or None."""
        name = f"{op}{len(self.nodes)}"
        names = [x.name if isinstance(x, Traced) else x for x in inputs]
        self.nodes.append({"op": op, "inputs": names, "outputs": [name], **keys})
        return Traced(name, function(*(x.value if isinstance(x, Traced) else x for x in inputs)))

    def conv(self, x, channels, kernel=3, pad_with="zeros"):
        shape = (channels, x.value.shape[1], kernel, kernel)
        weights = self.constant(self.noise(*shape) / np.float32(np.sqrt(np.prod(shape[1:]))))
        mode = "constant" if pad_with == "zeros" else pad_with

        def convolve(image, w):
            return torch.conv2d(torch.nn.functional.pad(image, [kernel // 2] * 4, mode), w)

        return self.node("conv", [x, weights], convolve, pad=kernel // 2, pad_with=pad_with)

    def transpose(self, x, *axes):
        return self.node("transpose", [x], lambda v: v.permute(axes), axes=list(axes))

    def reshape(self, x, *shape):
        return self.node("reshape", [x], lambda v: v.reshape(shape), shape=list(shape))

    def requantized(self, x, scale, zero_point=128):
        def to_codes(value, *_):
            return (torch.round(value / scale) + zero_point).clamp(0, 255)

        codes = self.node("quantize", [x, scale, zero_point], to_codes)
        return self.node("dequantize", [codes, scale, zero_point], lambda q, s, z: (q - z) * s)

    def graph(self, output, **options):
        inputs = [{"name": name, "shape": list(x.shape)} for name, x in self.inputs.items()]
        description = {"inputs": inputs, "nodes": self.nodes, "outputs": [output.name]}
        return convops.Graph(description, self.constants, **options)

    def run(self, output, **options):
        return self.graph(output, **options)(*self.inputs.values())

    def kernels(self, output):
        """The kind of each step: a layer's op, or the name of its kernel."""
        steps = self.graph(output).plan().steps
        return [s.problem["op"] if s.problem else s.instance.removeprefix("cpu.") for s in steps]
