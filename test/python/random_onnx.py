"""Seeded random ONNX models, in opsets from 7 to 23, and inputs of awkward sizes for them."""

import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSETS = [7, 9, 10, 11, 12, 13, 15, 17, 18, 19, 20, 21, 22, 23]
SIZES = [0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 12, 17]
NOT_FINITE = [np.inf, -np.inf, np.nan]
FAR = [2**31 - 1, 2**63 - 1, -(2**63)]


@dataclass(frozen=True)
class Image:
    """A tensor of (batch, channels, spatial sizes). Those of one `grid` have the same sizes."""

    name: str
    channels: int
    grid: str


class RandomModel:
    """`kind` is "floats", "not_finite" (in inputs and attributes) or "codes" (8-bit tensors)."""

    def __init__(self, seed, kind):
        self.random = random.Random(f"{kind} {seed}")
        self.numbers = np.random.default_rng(seed)
        self.kind = kind
        self.opset = self.pick(*[n for n in OPSETS if kind != "codes" or n >= 13])
        self.rank = self.pick(1, 2, 2, 2, 3)
        self.channels = self.pick(1, 3, 4, 8, 16)
        self.nodes, self.constants = [], []
        # Each size is open, or else that of every run.
        is_open = self.pick(True, True, True, False)
        sizes = [None if is_open else self.pick(*SIZES[1:]) for _ in range(self.rank)]
        self.shape = [self.pick(None, None, 1), self.channels, *sizes]
        self.outputs = self.quantized_layers() if kind == "codes" else self.float_layers()

    def proto(self):
        element = TensorProto.UINT8 if self.kind == "codes" else TensorProto.FLOAT
        sizes = [f"size{axis}" if size is None else size for axis, size in enumerate(self.shape)]
        x = helper.make_tensor_value_info("x", element, sizes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "random", [x], outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def input(self):
        batch = self.shape[0] or self.pick(0, 1, 1, 1, 2, 3)
        shape = [batch, *(size or self.pick(*SIZES) for size in self.shape[1:])]
        if self.kind == "codes":
            return self.numbers.integers(0, 256, shape, np.uint8)
        x = self.normal(*shape)
        if self.kind == "not_finite" and x.size:
            x.flat[self.random.randrange(x.size)] = self.pick(*NOT_FINITE)
        return x

    def pick(self, *choices):
        return self.random.choice(choices)

    def per_axis(self, *choices):
        return [self.pick(*choices) for _ in range(self.rank)]

    def normal(self, *shape):
        return self.numbers.standard_normal(shape, np.float32)

    def real(self, *choices):
        odd = NOT_FINITE if self.kind == "not_finite" else []
        return float(self.pick(*choices, *choices, *odd))

    def name_of(self, operand):
        if isinstance(operand, Image | str):
            return getattr(operand, "name", operand)
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def add(self, op, *operands, outputs=1, **attributes):
        """An operand is a tensor or a constant's value. Returns the name of the last output."""
        domain, _, op = op.rpartition(".")
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        inputs = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
        return names[-1]

    def add_with(self, op, x, since, parameters, **attributes):
        """The parameters are inputs from opset `since` on, and attributes before it."""
        if self.opset >= since:
            return self.add(op, x, *parameters.values(), **attributes)
        listed = {name: np.asarray(value).tolist() for name, value in parameters.items()}
        return self.add(op, x, **listed, **attributes)

    def float_layers(self):
        moves = [self.conv, self.conv, self.conv_transpose, self.average_pool, self.activation]
        moves += [self.arithmetic, self.norm, self.pad, self.slice, self.join, self.resize]
        # What ONNX Runtime's max pooling makes of NaN and -inf depends on its kernel.
        moves += [self.max_pool] * 2 if self.kind == "floats" else []
        moves += self.further_moves()
        self.images = [Image("x", self.channels, "x")]
        for i in range(self.random.randint(2, 6)):
            move = self.conv if i == 0 else self.pick(*moves)
            self.images.append(move(self.pick(*self.images[-2:], self.images[-1])))
        read = {name for node in self.nodes for name in node.input}
        kept = [x.name for x in self.images[1:] if x.name not in read or self.random.random() < 0.1]
        return [*kept[:-1], self.head(self.images[-1])]

    def further_moves(self):
        return []

    def window(self, kernel, dilates=True):
        attributes = {"strides": self.per_axis(1, 1, 1, 2, 2, 3, 4)}
        if dilates and self.pick(True, False, False):
            attributes["dilations"] = self.per_axis(1, 2, 3)
        if self.pick(True, False, False):
            return {**attributes, "auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        sides = [self.pick(0, k // 2, k - 1) for k in kernel * 2]
        return {**attributes, "pads": sides}

    def conv_parameters(self, x):
        groups = self.pick(1, 1, x.channels)
        return groups, groups * self.pick(1, 2, 8 if groups == 1 else 1), self.per_axis(1, 2, 3, 3)

    def conv(self, x):
        groups, channels, kernel = self.conv_parameters(x)
        weights = self.normal(channels, x.channels // groups, *kernel)
        weights /= np.sqrt(weights[0].size)
        bias = self.pick([], [self.normal(channels)])
        keeps_grid = {"pads": [k // 2 for k in kernel] + [(k - 1) // 2 for k in kernel]}
        window = self.pick(keeps_grid, self.window(kernel))
        name = self.add("Conv", x, weights, *bias, group=groups, **window)
        return Image(name, channels, x.grid if window is keeps_grid else name)

    def conv_transpose(self, x):
        groups, channels, kernel = self.conv_parameters(x)
        weights = self.normal(x.channels, channels // groups, *kernel) / 3
        window = self.window(kernel)
        extra = [self.pick(0, 0, stride - 1) for stride in window["strides"]]
        if x.grid == "x" and None not in self.shape[2:] and self.pick(True, False):
            window.pop("pads", None)
            window["output_shape"] = [
                max(size * stride + self.pick(-1, 0, 0, 1), 1)
                for size, stride in zip(self.shape[2:], window["strides"], strict=True)
            ]
        operands = x, weights, self.normal(channels)
        name = self.add("ConvTranspose", *operands, group=groups, output_padding=extra, **window)
        return Image(name, channels, name)

    def pool_attributes(self, dilates):
        kernel = self.per_axis(1, 2, 2, 3, 3, 5)
        rounding = {"ceil_mode": self.pick(0, 0, 1)} if self.opset >= 10 else {}
        return {"kernel_shape": kernel, **self.window(kernel, dilates), **rounding}

    def pool(self, op, x, **attributes):
        is_global = self.random.random() < 0.15
        name = self.add(f"Global{op}", x) if is_global else self.add(op, x, **attributes)
        return Image(name, x.channels, name)

    def max_pool(self, x):
        return self.pool("MaxPool", x, **self.pool_attributes(self.opset >= 10))

    def average_pool(self, x):
        attributes = self.pool_attributes(self.opset >= 19)
        return self.pool("AveragePool", x, count_include_pad=self.pick(0, 1), **attributes)

    def activation(self, x):
        since = {"HardSwish": 14, "Mish": 18, "Gelu": 20, "Erf": 9}
        plain = [
            "Relu",
            "Sigmoid",
            "Tanh",
            "Identity",
            "Neg",
            "Abs",
            "Softplus",
            "Softsign",
            *since,
        ]
        ops = [*plain, "LeakyRelu", "Elu", "HardSigmoid", "PRelu", "Clip", "Clip"]
        op = self.pick(*[op for op in ops if self.opset >= since.get(op, 0)])
        if op in plain:
            name = self.add(op, x)
        elif op == "PRelu":
            name = self.add(op, x, self.broadcasting(x))
        elif op == "Clip":
            bounds = {"min": self.pick(0, -1, -np.inf), "max": self.pick(6, 0.5, np.inf)}
            given = dict(list(bounds.items())[: self.pick(0, 1, 2, 2)])
            name = self.add_with(op, x, 11, {key: np.float32(v) for key, v in given.items()})
        else:
            name = self.add(op, x, alpha=self.real(0, 0.2, 1.5))
        return Image(name, x.channels, x.grid)

    def broadcasting(self, x):
        """A constant that is well away from zero."""
        shape = self.pick((), (1,), (x.channels, *[1] * self.rank))
        values = np.asarray(np.exp(self.normal(*shape) / 2) * self.pick(1, -1), np.float32)
        return values * np.float32(self.real(1, 1, 1))

    def alike(self, x, channels):
        return self.pick(*[y for y in self.images if y.grid == x.grid and y.channels in channels])

    def arithmetic(self, x):
        op = self.pick("Add", "Sub", "Mul", "Sum", "Div", "Pow")
        if op in ("Div", "Pow"):
            operands = [x, self.broadcasting(x) if op == "Div" else np.float32(2)]
        else:
            operands = [x, self.pick(self.broadcasting(x), self.alike(x, (1, x.channels)))]
            self.random.shuffle(operands)
        return Image(self.add(op, *operands), x.channels, x.grid)

    def norm(self, x):
        # A clipped infinity overflows a variance, or does not, as the kernel has it.
        if self.opset >= 17 and self.kind == "floats" and self.pick(True, False):
            parameters = [self.normal(1) for _ in range(self.pick(1, 2))]
            name = self.add("LayerNormalization", x, *parameters, epsilon=0.1)
        else:
            scale, bias, mean, spread = (self.normal(x.channels) for _ in range(4))
            name = self.add("BatchNormalization", x, scale, bias, mean, np.exp(spread))
        return Image(name, x.channels, x.grid)

    def pad(self, x):
        mode = self.pick("constant", "constant", "edge", "reflect", "wrap")
        mode = "edge" if mode == "wrap" and self.opset < 19 else mode
        sides = (-2, -1, 0, 1, 3) if self.random.random() < 0.3 else (0, 1, 1, 2, 5)
        parameters = {
            "pads": np.int64([0, 0, *self.per_axis(*sides), 0, 0, *self.per_axis(*sides)])
        }
        if mode == "constant":
            parameters["value"] = np.float32(self.real(0, 1.5))
        name = self.add_with("Pad", x, 11, parameters, mode=mode)
        return Image(name, x.channels, name)

    def slice(self, x, axis=None):
        axis = axis or self.pick(0, *range(2, 2 + self.rank))
        parameters = {
            "starts": [self.pick(0, 0, 1, 3, -1, -1, -2, -9, 20)],
            "ends": [self.pick(0, 2, 5, -1, -20, *FAR, *FAR)],
            "axes": [axis - self.pick(0, 2 + self.rank) if self.opset >= 11 else axis],
        }
        if self.opset >= 10:
            parameters["steps"] = [self.pick(1, 1, 2, -1, -1, -3)]
        name = self.add_with("Slice", x, 10, {key: np.int64(v) for key, v in parameters.items()})
        return Image(name, x.channels, name)

    def join(self, x):
        if self.pick(True, False):
            other = self.alike(x, range(99))
            name = self.add("Concat", x, other, axis=1)
            return Image(name, x.channels + other.channels, x.grid)
        if self.pick(True, False):
            name = self.add("Concat", x, self.slice(x, axis=2), axis=2)
        else:
            parts = self.pick(2, 2, 3, 4)
            count = {"num_outputs": parts} if self.opset >= 18 else {}
            self.add("Split", x, outputs=parts, axis=self.pick(0, 2), **count)
            name = self.pick(*self.nodes[-1].output)
        return Image(name, x.channels, name)

    def resize(self, x):
        scales = np.float32([1, 1, *self.per_axis(0.5, 0.7, 1, 1.2, 1.5, 2, 2, 3)])
        # A linear one multiplies its neighbours by zero, or not, as the kernel has it.
        mode = "nearest" if self.kind == "not_finite" else self.pick("nearest", "linear")
        if mode == "linear" and self.opset >= 11 and self.rank == 2:
            mode = self.pick("linear", "cubic")
        if self.opset < 10:
            name = self.add_with("Upsample", x, 9, {"scales": np.maximum(scales, 1)}, mode=mode)
        elif self.opset == 10:
            name = self.add("Resize", x, scales, mode=mode)
        else:
            attributes = {
                "coordinate_transformation_mode": self.pick(
                    "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
                ),
                "nearest_mode": self.pick(
                    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
                ),
            }
            if mode == "cubic":
                attributes["cubic_coeff_a"] = self.pick(-0.75, -0.5)
            sizes = np.int64([1, x.channels, *self.per_axis(*SIZES)])
            target = self.pick([scales], [scales], [np.float32([]), sizes])
            name = self.add("Resize", x, np.float32([]), *target, mode=mode, **attributes)
        return Image(name, x.channels, name)

    def head(self, x):
        """Ends in a tensor of any rank."""
        axes = list(range(2 + self.rank))
        choice = self.pick(
            "none", "none", "mean", "product", "reshape", "flatten", "stream", "gemm"
        )
        if choice == "mean":
            chosen = np.int64(self.random.sample(axes, self.pick(1, 2)))
            return self.add_with("ReduceMean", x, 18, {"axes": chosen}, keepdims=self.pick(0, 1))
        if choice == "product":
            rows = self.add("Transpose", x, perm=[0, *axes[2:], 1])
            return self.add(
                "Add", self.add("MatMul", rows, self.normal(x.channels, 5)), self.normal(5)
            )
        if choice == "gemm":
            pooled = self.add("GlobalAveragePool", x)
            rows = self.add_with("Squeeze", pooled, 13, {"axes": np.int64(axes[2:])})
            addend = self.normal(*self.pick((), (5,), (1, 1), (1, 5)))
            factors = {"alpha": self.real(1, 1, 0, 2), "beta": self.real(1, 1, 0, 2)}
            return self.add("Gemm", rows, self.normal(5, x.channels), addend, transB=1, **factors)
        if choice == "reshape":
            return self.add("Reshape", x, np.int64(self.pick([0, -1], [-1], [0, 0, -1, 1])))
        if choice == "flatten":
            return self.add("Flatten", x, axis=self.pick(*axes))
        if choice == "stream" and self.rank == 1:
            taps = self.normal(x.channels, 1, self.pick(1, 2, 4))
            self.add("com.microsoft.CausalConvWithState", x, taps, outputs=2)
            return self.nodes[-1].output[self.pick(0, 1)]
        return x.name

    def operator_on_codes(self, x, source, result):
        unary = "Sigmoid", "LeakyRelu", "GlobalAveragePool", "Softmax"
        op = self.pick("Add", "Mul", "Concat", "Div", *unary)
        name = f"com.microsoft.QLinear{op}"
        if op == "Div":  # by zero, which gives both infinities and NaN to quantize
            quotient = self.add(op, self.add("DequantizeLinear", x, *source), np.float32(0))
            return self.add("QuantizeLinear", quotient, *result)
        if op == "Concat":
            return self.add(name, *result, x, *source, x, *result, axis=self.pick(0, 1, -1))
        if op == "Softmax":
            unit = np.float32(1 / 256), np.uint8(0)
            return self.add(name, x, *source, *unit, axis=self.pick(1, -1), opset=self.pick(11, 13))
        if op in ("Add", "Mul"):
            return self.add(name, x, *source, self.pick(x, np.uint8([77])), *result, *result)
        return self.add(name, x, *source, *result)

    def quantized_layers(self):
        """One operator that rounds, after a convolution that only copies."""
        source = np.float32(1 / 32), np.uint8(self.pick(0, 128, 200))
        result = np.float32(1 / 16), np.uint8(self.pick(0, 100))
        identity = np.eye(self.channels, dtype=np.int8).reshape(-1, self.channels, *[1] * self.rank)
        x = self.add("QLinearConv", "x", *source, identity, np.float32(1), np.int8(0), *source)
        image = Image(x, self.channels, x)

        choice = self.pick(
            "QLinearConv", "ConvInteger", "MaxPool", "QLinearAveragePool", "QDQ", "QDQ"
        )
        if self.random.random() < 0.3:
            return [self.operator_on_codes(x, source, result)]
        if choice == "MaxPool":
            return [self.add(choice, x, **self.pool_attributes(dilates=True))]
        if choice == "QLinearAveragePool":
            attributes = {"count_include_pad": self.pick(0, 1), **self.pool_attributes(False)}
            return [self.add(f"com.microsoft.{choice}", x, *source, *result, **attributes)]
        if choice == "QDQ":
            moves = self.average_pool, self.max_pool, self.pad, self.slice, self.resize
            real = Image(self.add("DequantizeLinear", x, *source), self.channels, x)
            moved = self.pick(*moves, self.activation, *self.further_moves())(real)
            return [self.add("QuantizeLinear", moved, *self.pick(source, result))]
        groups, channels, kernel = self.conv_parameters(image)
        weights = self.numbers.integers(
            -60, 60, (channels, self.channels // groups, *kernel), np.int8
        )
        attributes = {"group": groups, **self.window(kernel)}
        if choice == "ConvInteger":
            return [self.add(choice, x, weights, source[1], **attributes)]
        bias = self.numbers.integers(-9999, 9999, channels, np.int32)
        quantized_weights = weights, np.float32(1 / 128), np.int8(0)
        return [self.add(choice, x, *source, *quantized_weights, *result, bias, **attributes)]
