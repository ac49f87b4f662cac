"""Shape arithmetic, and the shapes that the plugin infers where ONNX does not."""

import numpy as np
import onnx
import pytest
from onnx_sessions import assert_close, checked_groups, normal, parse, plugin, stock, weights

SIGNATURE = "(float[n,4,h,v] x) => (y)"
CONV = "Conv<pads=[1,1,1,1]>"
CONSTANTS = {
    "w": weights(4, 4, 3, 3),
    "zero": [0],
    "one": [1],
    "two": [2],
    "three": [3],
    "four": [4],
    "rest": [-1],
    "nothing": np.float32([]),
}

# Each follows a = Conv(x), s = Shape(a), and the lists `height` and `width` of one size each.
ONE_GROUP = {
    "tokens and back": """pixels = Mul(height, width) t = Concat<axis=0>(rest, four, pixels)
        b = Reshape(a, t) c = Softmax(b) y = Reshape<allowzero=1>(c, s)""",
    "the first half": "half = Div(width, two) y = Slice(a, zero, half, three)",
    "all but the last": "back = Neg(height) t = Add(back, one) y = Slice(a, t, height, two)",
    "resized to an earlier size": """b = MaxPool<kernel_shape=[1,1], strides=[2,2]>(a)
        u = Shape<end=2>(b) t = Concat<axis=0>(u, height, width)
        y = Resize<mode="linear">(b, nothing, nothing, t)""",
    "expanded as PyTorch does": """b = GlobalAveragePool(a)
        t = Concat<axis=0>(rest, rest, height, width) length = Shape(t)
        ones = ConstantOfShape<value=int64[1] {1}>(length) keep = Mul(ones, rest)
        kept = Equal(t, keep) target = Where(kept, ones, t) y = Expand(b, target)""",
    "filled": "b = ConstantOfShape<value=float[1] {2.5}>(s) y = Concat<axis=1>(a, b)",
    "scaled by a fixed size": """c = Gather(s, one) f = Cast<to=1>(c) r = Sqrt(f) y = Div(a, r)""",
    "padded as PyTorch does": """more = Sub(width, two)
        t = Concat<axis=0>(one, more, zero, three, zero, zero, zero, zero)
        pairs = Concat<axis=0>(rest, two) p = Reshape(t, pairs) far = Constant<value_ints=[-9]>()
        q = Slice(p, rest, far, zero, rest) r = Transpose(q) pads = Reshape(r, rest)
        y = Pad(a, pads)""",
}


def model_of(nodes):
    start = f"a = {CONV}(x, w) s = Shape(a) height = Gather(s, two) width = Slice(s, three, four)"
    model = parse(f"{SIGNATURE} {{ {start} {nodes} }}", **CONSTANTS)
    for node in reversed(model.graph.node[1:4]):
        if not any(node.output[0] in reader.input for reader in model.graph.node):
            model.graph.node.remove(node)
    return model


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("nodes", ONE_GROUP.values(), ids=ONE_GROUP)
def test_shape_arithmetic_does_not_cut_a_group(nodes, optimize, tmp_path):
    model = model_of(nodes)
    ours, theirs = plugin(model, alone=True, optimize=optimize, graph_folder=tmp_path), stock(model)
    for shape in [(1, 4, 6, 9), (3, 4, 2, 5), (1, 4, 1, 1)]:
        feed = {"x": normal(*shape)}
        assert_close(ours.run(None, feed), theirs.run(None, feed))
    assert len(list(tmp_path.glob("*.json"))) == 1


def test_sizes_that_onnx_runtime_needs_too_are_left_to_it():
    model = model_of(f"b = Reshape(a, s) c = {CONV}(b, w) y = Tile(c, s)")
    groups = checked_groups(model, {"x": normal(1, 4, 3, 2)}, optimize=False)
    assert groups == [["conv"], ["reshape", "conv"]]


def test_sizes_may_be_an_output_of_the_model():
    model = model_of("y = Slice(a, one, width, two)")
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("width"))
    assert checked_groups(model, {"x": normal(1, 4, 3, 2)})[0] == ["conv"]


def test_a_size_of_a_tensor_in_another_group_is_left():
    model = model_of(f"b = Selu(a) c = {CONV}(b, w) d = Reshape(c, s) y = Tile(d, s)")
    assert checked_groups(model, {"x": normal(1, 4, 3, 2)}, optimize=False) == [["conv"]] * 2


def test_arithmetic_that_doubles_at_each_step_is_left():
    steps = " ".join(f"p{i} = Add(t{i}, t{i}) t{i + 1} = Sub(p{i}, t{i})" for i in range(60))
    model = model_of(f"t0 = Identity(s) {steps} y = Reshape(a, t60)")
    assert checked_groups(model, {"x": normal(1, 4, 3, 2)}) == [["conv"]]


@pytest.mark.parametrize("foreign", ["Atan(b)", "CumSum(b, axis)", "Tile(b, repeats)"])
def test_a_rank_passes_through_a_node_that_is_left(foreign):
    model = parse(
        f"""(float[144] flat, int64[n] shape) => (y) {{ x = Reshape(flat, shape) b = {CONV}(x, w)
        c = {foreign} d = ReduceSum<keepdims=0>(c, two) y = Conv(d, line) }}""",
        **CONSTANTS,
        line=weights(4, 4, 3),
        axis=np.int64(2),
        repeats=[1, 1, 2, 2],
    )
    groups = checked_groups(model, {"flat": normal(144), "shape": np.array([1, 4, 6, 6])})
    assert groups == [["conv"], ["sum", "conv"]]
