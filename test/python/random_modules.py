"""Seeded random modules. Each `forward` is generated source, so that a failure can be read."""

import copy
import math
import random

import torch
from torch import nn
from torch.nn import functional as F

ACTIVATIONS = (
    "F.relu({})", "F.relu({}, inplace=True)", "F.relu6({})", "F.silu({})", "F.hardswish({})",
    "F.hardsigmoid({})", "F.gelu({})", "F.gelu({}, approximate='tanh')", "F.mish({})",
    "F.elu({}, 0.5)", "F.leaky_relu({}, 0.2)", "F.leaky_relu_({}, -2.0)", "{}.sigmoid()",
    "{}.tanh_()", "{}.erf()", "({}.relu() + 1).sqrt()", "{}.clamp(-0.5, 0.5)",
    "{}.clamp(min=-math.inf, max=0.3)", "{}.clamp(0.5, -0.5)", "F.hardtanh({}, inplace=True)",
    "-{}", "{}.cos()", "F.dropout({}, training=False)", "{}.sin_()", "{}.atan()", "abs({})",
    "{}.clamp(max=3).exp()", "({}.abs() + 1).log()", "({}.square() + 1).rsqrt_()", "{}.tanh() ** 3",
    "({}.abs() + 0.5).reciprocal()", "{}.abs().add(1).pow_(-0.7)", "2 ** {}.tanh()",
)  # fmt: skip
VIEWS = (
    "{}.transpose(1, -1)", "{}.transpose(0, 1)", "{}.contiguous()", "{}.clone()", "{}.detach()",
    "{}.flatten(2)", "{}.flatten(1)", "{0}.view({0}.shape[0], -1)", "{}.reshape(-1)",
    "{}.unsqueeze(2)", "{}.squeeze()", "{}.squeeze(-1)", "{}[0]", "{}[..., 1:]", "{}[..., ::2]",
    "{}[:, :2]", "{}[..., -3:-1]", "{}[..., 2:2]", "{}[..., -99:99]", "{}.chunk(2, 1)[-1]",
    "{}.split(2, -1)[0]", "{0}[:, :1].expand_as({0})", "{}.flip(-1)", "{}.float()",
    "F.pixel_shuffle({}, 2)", "F.pixel_unshuffle({}, 2)", "{0}.expand(2, *{0}.shape)",
    "{}[:, -1, None]", "{}.unbind(-1)[0]",
)  # fmt: skip
# None jumps where its operands are equal, so rounding cannot change a result by much.
CHOICES = (
    "torch.maximum({0}, {1})", "{0}.minimum({1})", "{0}.clamp(min={1})", "{0}.clamp_(max={1})",
    "torch.where({0} > {1}, {0}, {1})", "{0}.where({0} <= {1}, {1})", "({0} - {1}) * ({0} >= {1})",
    "{0}.masked_fill_({0} < 0, 0)", "({0} - {1}).masked_fill(~({0} > {1}) & ({0} == {0}), 0)",
)  # fmt: skip
NUMBERS = ("2", "-0.5", "0", "1", "0.25", "3", "math.inf", "math.nan")


def rescale_output(module, inputs, output):
    return output * 0.5


def shift_input(module, inputs):
    return (inputs[0] + 1,)


def clamp_output_in_place(module, inputs, output):
    output.clamp_(min=-0.25)


def keep_output(module, inputs, output):
    module.kept.append(output)


class Generator:
    """Adds one random line after another, and keeps those that eager PyTorch can run."""

    def __init__(self, dice, inputs):
        self.dice = dice
        self.inputs = inputs
        self.parts = nn.Module()
        self.lines = []
        self.values = dict(zip(("x", "y"), inputs, strict=True))

    def source(self, results):
        lines = ["def forward(self, x, y):", *self.lines, f"return {results}"]
        return "\n    ".join(lines)

    def build(self, results):
        names = {"torch": torch, "F": F, "math": math, "__name__": __name__}
        exec(self.source(results), names)
        module = type("Random", (nn.Module,), {"forward": names["forward"]})()
        module.__dict__.update(copy.deepcopy(self.parts.__dict__))
        return module

    def grow(self, step):
        names = list(self.values)
        name = names[-1] if self.lines and self.dice.random() < 0.7 else self.dice.choice(names)
        new = f"t{len(self.lines)}"
        count = len(self.lines)
        try:
            self.lines.append(f"{new} = {step(name, self.values[name])}")
            with torch.no_grad():
                results = self.build(", ".join([*names, new]))(*copy.deepcopy(self.inputs))
        except (RuntimeError, ValueError, IndexError, AssertionError, AttributeError):
            del self.lines[count:]
            return
        self.values = dict(zip([*names, new], results, strict=True))

    def attribute(self, value):
        """Stores a layer, parameter or buffer in the module, and gives the code that reads it."""
        name = f"p{len(self.lines)}_{len(dir(self.parts))}"
        setattr(self.parts, name, value)
        return f"self.{name}"

    def weight(self, *shape):
        return self.attribute(self.dice.choice([nn.Parameter, nn.Buffer])(torch.randn(shape)))

    def layer(self, layer, name):
        hook = self.dice.choice([rescale_output, clamp_output_in_place, keep_output, *[None] * 9])
        layer.kept = []
        if hook:
            layer.register_forward_hook(hook)
        if self.dice.random() < 0.1:
            layer.register_forward_pre_hook(shift_input)
        return f"{self.attribute(layer.eval())}({name})"

    def sizes(self, rank, least, most):
        return tuple(self.dice.randint(least, most) for _ in range(rank))

    def rank_of(self, value):
        """Sometimes it reads the tensor as one with no batch."""
        return value.dim() - (1 if self.dice.random() < 0.1 else 2)

    def conv(self, name, value):
        dice, rank = self.dice, self.rank_of(value)
        channels = value.shape[-rank - 1]
        groups = dice.choice([1, 1, channels])
        options = {
            "stride": self.sizes(rank, 1, 2),
            "padding": self.sizes(rank, 0, 3),
            "dilation": self.sizes(rank, 1, 2),
            "groups": groups,
            "bias": dice.random() < 0.7,
        }
        kind = dice.choice(["Conv", "Conv", "Conv", "ConvTranspose"])
        if kind == "ConvTranspose":
            options["output_padding"] = self.sizes(rank, 0, 1)
        else:
            options["padding_mode"] = dice.choice(
                ["reflect", "replicate", "circular", *["zeros"] * 6]
            )
            options |= {"padding": "same", "stride": 1} if dice.random() < 0.3 else {}
        outputs = groups * dice.choice([1, 2, 5] if groups == 1 else [1, 2])
        layer = getattr(nn, f"{kind}{rank}d")(channels, outputs, self.sizes(rank, 1, 4), **options)
        if dice.random() < 0.1:
            nn.utils.parametrizations.weight_norm(layer)
        return self.layer(layer, name)

    def pool(self, name, value):
        dice, rank = self.dice, self.rank_of(value)
        if rank < 0:
            raise ValueError("a pool needs a spatial axis")
        kind = dice.choice(["max", "avg"])
        if dice.random() < 0.3:
            size = dice.choice([1, self.sizes(rank, 0, 5)])
            return f"F.adaptive_{kind}_pool{rank}d({name}, {size})"
        kernel = self.sizes(rank, 1, 5)
        padding = tuple(dice.randint(0, size // 2) for size in kernel)
        option = (
            f"dilation={self.sizes(rank, 1, 2)}"
            if kind == "max"
            else dice.choice(["count_include_pad=False", "count_include_pad=True"])
        )
        window = f"{kernel}, {self.sizes(rank, 1, 3)}, {padding}, ceil_mode={dice.random() < 0.5}"
        return f"F.{kind}_pool{rank}d({name}, {window}, {option})"

    def norm(self, name, value):
        affine = self.dice.random() < 0.8
        kind = self.dice.choice(["Batch", "Batch", "Batch", "Instance", "Group", "Layer", "RMS"])
        channels, rank = value.shape[1], max(value.dim() - 2, 1)
        if kind in ("Batch", "Instance"):
            layer = getattr(nn, f"{kind}Norm{rank}d")(channels, eps=0.01, affine=affine)
        elif kind == "Group":
            layer = nn.GroupNorm(self.dice.choice([1, 2, channels]), channels, 0.01, affine)
        else:
            shape = value.shape[-self.dice.randint(1, 2) :]
            layer = getattr(nn, f"{kind}Norm")(shape, eps=0.01, elementwise_affine=affine)
        for tensor in layer.state_dict().values():
            if tensor.is_floating_point():
                tensor.uniform_(0.5, 1.5)
        return self.layer(layer, name)

    def along_axes(self, name, value):
        dice = self.dice
        kind = dice.choice(["softmax", "log_softmax", "mean", "sum", "amax", "amin", "norm"])
        if "softmax" in kind:
            return f"{name}.{kind}({dice.randrange(-value.dim(), value.dim())})"
        axes = dice.sample(range(value.dim()), dice.randint(1, min(value.dim(), 3)))
        order = f"p={dice.choice(['1', '2', 'math.inf'])}, " if kind == "norm" else ""
        return f"{name}.{kind}({order}dim={axes}, keepdim={dice.random() < 0.7})"

    def choice(self, name, value):
        return self.dice.choice(CHOICES).format(name, self.dice.choice(list(self.values)))

    def product(self, name, value):
        if self.dice.random() < 0.3:
            return f"{name} @ {self.dice.choice([name, *self.values])}.transpose(-1, -2).tanh()"
        if self.dice.random() < 0.3:
            return f"{name} @ {self.weight(value.shape[-1], 3)}"
        if self.dice.random() < 0.3:
            return self.layer(nn.Linear(value.shape[-1], 4), name)
        linear = self.layer(nn.Linear(value.shape[1], 4), f"{name}.transpose(1, -1)")
        return f"{linear}.transpose(1, -1)"

    def activation(self, name, value):
        if self.dice.random() < 0.1:
            return f"F.prelu({name}, {self.weight(value.shape[1])})"
        return self.dice.choice(ACTIVATIONS).format(name)

    def arithmetic(self, name, value):
        dice = self.dice
        kind = dice.choice(["tensor", "tensor", "number", "channels", "size"])
        other = {"tensor": dice.choice(list(self.values)), "size": f"{name}.shape[-1]"}.get(kind)
        if kind == "channels":
            other = self.weight(value.shape[1], *[1] * (value.dim() - 2))
        other = other or dice.choice(NUMBERS)
        forms = ["{} + {}", "{} * {}", "{1} - {0}", "{}.add_({})", "{}.mul_({})", "{}.sub_({})"]
        return dice.choice([*forms, "{} / (abs({}) + 1)"]).format(name, other)

    def view(self, name, value):
        return self.dice.choice(VIEWS).format(name)

    def resize(self, name, value):
        dice, rank = self.dice, value.dim() - 2
        kind = dice.choice(["pad", "pad", "interpolate", "interpolate", "cat"])
        if kind == "pad":
            mode = dice.choice(["constant", "constant", "reflect", "replicate", "circular"])
            fill = dice.choice(["0", "0", "0.5", "-math.inf"]) if mode == "constant" else None
            return f"F.pad({name}, {self.sizes(2 * rank, -1, 3)}, '{mode}', {fill})"
        if kind == "cat":
            other = dice.choice([name, *self.values])
            return f"torch.cat([{name}, {other}], {dice.randrange(value.dim())})"
        target = dice.choice(["scale_factor=2", "scale_factor=1.0", "scale_factor=1.5", "size"])
        target += f"={self.sizes(rank, 1, 9)}" if target == "size" else ""
        smooth = ("linear", dice.choice(["bilinear", "bicubic"]), "trilinear")[rank - 1]
        mode = f"'{smooth}'"
        modes = ["'nearest'", "'nearest-exact'", mode, f"{mode}, align_corners=True"]
        return f"F.interpolate({name}, {target}, mode={dice.choice(modes)})"

    def write(self, name, value):
        """A write to a buffer, to a tensor that may have views, or a graph break."""
        dice = self.dice
        state = self.attribute(nn.Buffer(torch.randn(value.shape[1], *[1] * (value.dim() - 2))))
        new = f"{state} * 0.5 + 1"
        write = dice.choice([
            f"{state} = {new}",
            f"{state}.copy_({new})",
            f"{state}.data[-1] += 1",
            f"{name}[:, 0] = 1",
            f"{dice.choice(list(self.values))}.mul_(0.5)",
            "torch._dynamo.graph_break()",
        ])  # fmt: skip
        return f"{name} + {state}; {write}"


def random_module(seed, inputs):
    """A module of two tensors that can run on `inputs`, and the source of its `forward`."""
    dice = random.Random(seed)
    generator = Generator(dice, inputs)
    kinds = ["conv"] * 4 + ["activation", "arithmetic", "view", "resize", "pool"] * 2
    kinds += [
        "norm",
        "norm",
        "norm",
        "product",
        "write",
        "along_axes",
        "along_axes",
        "choice",
        "choice",
    ]
    for kind in ["conv", "conv", *dice.choices(kinds, k=dice.randint(5, 14))]:
        generator.grow(getattr(generator, kind))
    names = list(generator.values)
    results = f"[{', '.join([*dice.sample(names, 2), names[-1]])}]"
    module = generator.build(results)
    return module, f"{generator.source(results)}\n{module}"
