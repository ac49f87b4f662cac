"""convops.torch's functions against PyTorch's in float64."""

import random

import pytest
import torch
from breadth import PERCENT, scaled
from torch.nn import functional as F

import convops
import convops.torch as ct

ROUNDING = {torch.float32: 2**-24, torch.float16: 2**-11, torch.bfloat16: 2**-8}
ROUNDING[torch.float64] = 2**-53
FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def draw(seed):
    """A function's name, the shapes of its tensors, and its other arguments."""
    dice = random.Random(seed)
    rank = dice.randint(1, 3)

    def sizes(least, most):
        return tuple(dice.randint(least, most) for _ in range(rank))

    kind = dice.choice(["conv", "conv", "conv_transpose", "max_pool", "avg_pool", "adaptive"])
    groups, inputs, outputs = dice.choice([1, 1, 2, 9]), *dice.choices([1, 3, 4, 17], k=2)
    batch = dice.choice([(), (1,), (3,)])
    shapes = [(*batch, groups * inputs, *sizes(7, 30 // rank))]
    kernel, options = sizes(1, 4), {"stride": sizes(1, 3)}
    if kind == "adaptive":
        kind, options = f"adaptive_{dice.choice(['avg', 'max'])}_pool", {"output_size": sizes(1, 9)}
    elif kind.endswith("pool"):
        padding = tuple(dice.randint(0, k // 2) for k in kernel)
        options |= {"kernel_size": kernel, "padding": padding, "ceil_mode": dice.random() < 0.5}
        if kind == "avg_pool":
            options["count_include_pad"] = dice.random() < 0.5
            options |= {"divisor_override": 3} if rank > 1 and dice.random() < 0.3 else {}
        else:
            options["dilation"] = sizes(1, 2)
    else:
        pair = (groups * outputs, inputs) if kind == "conv" else (groups * inputs, outputs)
        shapes += [(*pair, *kernel), (groups * outputs,)][: dice.randint(1, 2)]
        options |= {"padding": sizes(0, 2), "dilation": sizes(1, 2), "groups": groups}
        if kind == "conv_transpose":
            options["output_padding"] = tuple(dice.randrange(s) for s in options["stride"])
        elif dice.random() < 0.3:
            options |= {"stride": 1, "padding": dice.choice(["same", "valid"])}
    if "max" in kind:
        options["return_indices"] = dice.random() < 0.5
    return f"{kind}{rank}d", shapes, options


def run(function, tensors, options, grad):
    """The output, any indices, and the gradient of each tensor."""
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves, **options)
    output, *indices = result if isinstance(result, tuple) else [result]
    return [output, *indices, *torch.autograd.grad(output, leaves, grad(output))]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("seed", range(scaled(400)))
def test_random_problems(seed):
    name, shapes, options = draw(seed)
    dtype = list(ROUNDING)[seed // 2 % 4]

    def noise(shape):
        return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)

    tensors = [noise(shape) for shape in shapes]
    rank = int(name[-2])
    if seed % 2 and rank > 1 and len(shapes[0]) == rank + 2:
        tensors[0] = tensors[0].to(memory_format=FORMATS[rank + 2])
    ours = run(getattr(ct, name), tensors, options, lambda y: noise(y.shape))
    exact = [tensor.double() for tensor in tensors]
    theirs = run(getattr(F, name), exact, options, lambda y: noise(y.shape).double())
    # The same sums on absolute values bound the error. A maximum must pick the same taps.
    absolute = exact if "max" in name else [tensor.abs() for tensor in exact]
    scales = run(getattr(F, name), absolute, options, lambda y: noise(y.shape).double().abs())

    for got, wanted, scale in zip(ours, theirs, scales, strict=True):
        assert got.shape == wanted.shape
        if got.dtype == torch.int64:
            assert torch.equal(got, wanted)
            continue
        assert got.dtype == dtype
        of_sums = min(ROUNDING[dtype], ROUNDING[torch.float32])
        allowed = 32 * of_sums * scale.abs() + ROUNDING[dtype] * wanted.abs() + of_sums / 2
        assert ((got - wanted).abs() <= allowed).all(), (name, shapes, options)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_results_have_the_memory_format_of_the_input(memory_format):
    x = torch.randn(2, 4, 6, 6).to(memory_format=memory_format).requires_grad_()
    w = torch.randn(4, 4, 3, 3)
    for y in ct.conv2d(x, w), ct.conv_transpose2d(x, w), ct.max_pool2d(x, 2), ct.avg_pool2d(x, 2):
        assert y.is_contiguous(memory_format=memory_format)
        assert torch.autograd.grad(y.sum(), x)[0].is_contiguous(memory_format=memory_format)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(
    "kind",
    ["conv", "conv_transpose", "max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"],
)
def test_3d_results_have_the_strides_of_pytorchs(kind, batch):
    x = torch.randn(batch, 4, 4, 4, 4).to(memory_format=torch.channels_last_3d)
    argument = torch.randn(4, 4, 3, 3, 3) if "conv" in kind else 2
    results = [getattr(library, f"{kind}3d")(x, argument) for library in (ct, F)]
    torch.testing.assert_close(*results, check_stride=True)


@pytest.mark.parametrize("kind", ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"])
@pytest.mark.parametrize("trains", [False, True])
def test_1d_pools_have_the_strides_of_pytorchs(kind, trains):
    x = torch.randn(2, 6, 4, requires_grad=trains).transpose(1, 2)
    results = [getattr(library, f"{kind}1d")(x, 2) for library in (ct, F)]
    torch.testing.assert_close(*results, check_stride=True)


def test_autocast():
    x, w = torch.randn(1, 4, 6, 6), torch.randn(4, 4, 3, 3, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        y = ct.conv2d(x, w)
    assert torch.equal(y, ct.conv2d(x.bfloat16(), w.bfloat16()))
    assert torch.autograd.grad(y.sum(), w)[0].dtype == torch.float32


def test_second_derivatives():
    def penalty(conv, pool, x, w):
        (slope,) = torch.autograd.grad(pool(conv(x, w), 2).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [x, w])

    x, w = (torch.randint(-2, 3, s).float().requires_grad_() for s in [(1, 2, 9), (3, 2, 2)])
    theirs = penalty(F.conv1d, F.max_pool1d, x, w)
    torch.testing.assert_close(penalty(ct.conv1d, ct.max_pool1d, x, w), theirs, rtol=0, atol=0)


def test_the_operators_pass_the_checks_of_torch_library():
    x = torch.randn(2, 4, 7, 7).to(memory_format=torch.channels_last).requires_grad_()
    w = torch.randn(4, 2, 3, 3, requires_grad=True)
    window = [2, 2], [1, 1], [1, 1], [1, 1], [0, 0], 2, False
    pool = "max_pool", [3, 3], [2, 2], [1, 1], [1, 1], True, True, None
    for operator, arguments in [
        (torch.ops.convops.conv, (x, w, None, *window)),
        (torch.ops.convops.pool_with_indices, (x, *pool)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_compile_makes_one_graph_with_the_same_results():
    def layers(x, w):
        return ct.adaptive_avg_pool2d(ct.max_pool2d(ct.conv2d(x, w, padding="same").relu(), 2), 2)

    tensors = [torch.randn(2, 4, 8, 8), torch.randn(6, 4, 3, 3)]
    # Inductor's first use builds C++ headers, which takes longer than the rest of this file.
    backend = "inductor" if PERCENT > 100 else "aot_eager"
    compiled = run(
        torch.compile(layers, backend=backend, fullgraph=True), tensors, {}, torch.ones_like
    )
    torch.testing.assert_close(compiled, run(layers, tensors, {}, torch.ones_like))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ct.conv1d(x.int(), x.int()), "int32"),
        (lambda x: ct.conv1d(x, x, stride=2, padding="same"), "must be 1 with padding"),
        (lambda x: ct.conv3d(x, x), "must have rank 5"),
        (lambda x: ct.max_pool1d(x, 2, padding=2), "at most half"),
        (lambda x: ct.avg_pool1d(x, 9), "output size"),
    ],
)
def test_what_is_not_supported_raises(call, message):
    with pytest.raises(convops.Error, match=message):
        call(torch.ones(1, 2, 4))
