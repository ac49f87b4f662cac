"""Random models that also have norms, reductions, conditions, products and shape arithmetic."""

import numpy as np
from onnx import TensorProto
from random_onnx import Image, RandomModel


class RandomModelWithRows(RandomModel):
    def further_moves(self):
        moves = [self.function, self.blocks, self.gather, self.round_trip, self.crop_to_fit]
        moves += [self.choose, self.expand] if self.opset >= 9 else []
        # ONNX Runtime's kernels differ among themselves on rows that are not finite.
        rows = [self.softmax, self.image_norm, self.row_norm, self.reduce, self.attend]
        return moves * 2 + (rows * 2 if self.kind != "not_finite" else [])

    def like(self, x, name):
        return Image(name, x.channels, x.grid)

    def any_axis(self):
        axis = self.random.randrange(2 + self.rank)
        return axis - self.pick(0, 2 + self.rank) if self.opset >= 11 else axis

    def function(self, x):
        bounded = self.add("Tanh", x)
        op = self.pick("Exp", "Sin", "Cos", "Log", "Reciprocal", "Pow", "Min", "Max", "Mean")
        if op in ("Exp", "Sin", "Cos"):
            return self.like(x, self.add(op, bounded))
        if op in ("Min", "Max", "Mean"):
            return self.like(x, self.add(op, x, bounded, *self.pick([], [self.add("Neg", x)])))
        positive = self.add("Add", bounded, np.float32(1.5))
        exponent = [self.pick(np.float32(self.pick(0.5, 3, -1.5, 0)), bounded)] * (op == "Pow")
        return self.like(x, self.add(op, positive, *exponent))

    def choose(self, x):
        """Both branches meet at the bounds, so it does not matter who rounds across one."""
        low, high = np.float32(-0.5), np.float32(0.25)
        above = self.add(self.pick("Greater", *["GreaterOrEqual"] * (self.opset >= 12)), x, high)
        if self.pick(True, False):
            kept = self.add("Cast", above, to=TensorProto.FLOAT)
            return self.like(x, self.add("Mul", self.add("Sub", x, high), kept))
        below = self.add(self.pick("Less", *["LessOrEqual"] * (self.opset >= 12)), x, low)
        outside = self.add(self.pick("Or", "Xor"), above, below)
        inside = self.add("And", self.add("Not", above), self.add("Not", outside))
        return self.like(x, self.add("Where", inside, x, self.add("Where", above, high, low)))

    def softmax(self, x):
        return self.like(x, self.add(self.pick("Softmax", "LogSoftmax"), x, axis=self.any_axis()))

    def image_norm(self, x):
        operands = x, self.normal(x.channels), self.normal(x.channels)
        if self.opset >= 21 and self.pick(True, False):
            groups = self.pick(*[n for n in (1, 2, 4, x.channels) if x.channels % n == 0])
            return self.like(
                x, self.add("GroupNormalization", *operands, num_groups=groups, epsilon=0.1)
            )
        return self.like(x, self.add("InstanceNormalization", *operands, epsilon=0.1))

    def row_norm(self, x):
        since = {"LayerNormalization": 17, "RMSNormalization": 23, "LpNormalization": 0}
        op = self.pick(*[op for op, opset in since.items() if self.opset >= opset])
        if op == "LpNormalization":
            positive = self.add("Add", self.add("Abs", x), np.float32(0.5))
            return self.like(x, self.add(op, positive, axis=self.any_axis(), p=self.pick(1, 2)))
        return self.like(x, self.add(op, x, self.normal(1), axis=self.any_axis(), epsilon=0.1))

    def reduce(self, x):
        op = "Reduce" + self.pick("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare")
        axes = self.random.sample(range(2 + self.rank), self.random.randint(1, 2 + self.rank))
        since = 13 if op == "ReduceSum" else 18
        name = self.add("Tanh", self.add_with(op, x, since, {"axes": np.int64(axes)}))
        if self.pick(True, False):
            return self.like(x, self.add("Mul", x, name))
        return Image(name, 1 if 1 in axes else x.channels, name)

    def attend(self, x):
        order = [*range(self.rank), self.rank + 1, self.rank]
        scores = self.add("MatMul", self.add("Tanh", x), self.add("Transpose", x, perm=order))
        return self.like(x, self.add("MatMul", self.add("Softmax", scores, axis=order[-2]), x))

    def blocks(self, x):
        if self.rank != 2:
            return self.function(x)
        if x.channels % 4 or self.pick(True, False, False):
            name = self.add("SpaceToDepth", x, blocksize=2)
            return Image(name, x.channels * 4, name)
        mode = {"mode": self.pick("DCR", "CRD")} if self.opset >= 11 else {}
        name = self.add("DepthToSpace", x, blocksize=2, **mode)
        return Image(name, x.channels // 4, name)

    def gather(self, x):
        if self.pick(True, False):
            count = self.random.randint(1, 6)
            indices = self.numbers.integers(-x.channels, x.channels, count)
            return Image(self.add("Gather", x, indices, axis=1), count, x.grid)
        axis = self.pick(0, *range(2, 2 + self.rank))
        part = self.add("Gather", x, np.int64(self.pick(0, 1, -1, -2)), axis=axis)
        name = self.add_with("Unsqueeze", part, 13, {"axes": np.int64([axis])})
        return Image(name, x.channels, name)

    def size_of(self, x, axis):
        """A list of one size, in one of the ways that exporters write it."""
        shape = self.add("Shape", x)
        if self.pick(True, False):
            size = self.add("Gather", shape, np.int64(axis))
            return self.add_with("Unsqueeze", size, 13, {"axes": np.int64([0])})
        bounds = {"starts": np.int64([axis]), "ends": np.int64([axis + 1])}
        size = self.add_with("Slice", shape, 10, bounds)
        narrow = self.add("Cast", size, to=TensorProto.INT32)
        return self.pick(size, self.add("Cast", narrow, to=TensorProto.INT64))

    def round_trip(self, x):
        zero = {"allowzero": self.pick(0, 1)} if self.opset >= 14 else {}
        rows = self.add("Mul", self.size_of(x, 0), self.size_of(x, 1))
        flat = self.add("Reshape", x, self.add("Concat", rows, np.int64([-1]), axis=0), **zero)
        result = self.add(self.pick("Relu", "Softsign"), flat)
        return self.like(x, self.add("Reshape", result, self.add("Shape", x), **zero))

    def crop_to_fit(self, x):
        if self.opset < 11:
            return self.round_trip(x)
        op, number = self.pick(("Div", 2), ("Sub", 2), ("Add", -1), ("Mul", 2))
        size = self.add(op, self.size_of(self.pick(x, "x"), 2), np.int64([number]))
        if self.kind != "not_finite" and self.pick(True, False):
            others = [self.size_of(x, axis) for axis in range(2 + self.rank)]
            sizes = self.add("Concat", *others[:2], size, *others[3:], axis=0)
            name = self.add("Resize", x, np.float32([]), np.float32([]), sizes, mode="linear")
        else:
            bounds = self.pick((np.int64([0]), size), (size, np.int64([2**63 - 1])))
            name = self.add("Slice", x, *bounds, np.int64([2]))
        return Image(name, x.channels, name)

    def expand(self, x):
        shape = self.add("Shape", x)
        if self.opset >= 11 and self.pick(True, False):
            ones = np.ones(2 + self.rank, np.int64)
            shape = self.add("Where", self.add("Equal", shape, -ones), ones, shape)
        if self.pick(True, False):
            spread = self.add("Expand", self.broadcasting(x), shape)
        else:
            spread = self.add("ConstantOfShape", shape)
        return Image(self.add("Concat", x, spread, axis=1), 2 * x.channels, x.grid)
