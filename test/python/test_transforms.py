"""convops.torch under torch.func and the operation counter, and without PyTorch's private names."""

import subprocess
import sys

import pytest
import torch
from torch import func
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

import convops
import convops.torch as ct


def network(module):
    def run(x, w, b):
        y = module.max_pool2d(module.conv2d(x, w, b, padding=1), 2)
        y = module.avg_pool2d(module.conv_transpose2d(y, w, stride=2), 2)
        return module.adaptive_max_pool2d(y, 1) + module.adaptive_avg_pool2d(y, 1)

    return run


def loss(f):
    return lambda *arguments: f(*arguments).square().sum()


def stacked(tensor, dim=0):
    return torch.stack([tensor, tensor.flip(-1), -tensor], dim)


ALL = 0, 1, 2
TRANSFORMS = {
    "grad": lambda f, *args: func.grad(loss(f), ALL)(*args),
    "jacrev": lambda f, *args: func.jacrev(f, ALL)(*args),
    "second derivative": lambda f, *args: func.jacrev(func.grad(loss(f), 1), ALL)(*args),
    "per-sample grad": lambda f, x, w, b: func.vmap(func.grad(loss(f), ALL), (0, None, None))(
        x, w, b
    ),
    "vmap of an inner dimension": lambda f, x, w, b: func.vmap(f, (2, None, None))(
        stacked(x, 2), w, b
    ),
    "ensemble": lambda f, x, w, b: func.vmap(func.grad(loss(f), ALL), (None, 0, 0))(
        x, stacked(w), stacked(b)
    ),
    "grad of vmap": lambda f, x, w, b: func.grad(loss(func.vmap(f, (0, None, None))), ALL)(
        stacked(x), w, b
    ),
}


def operands():
    torch.manual_seed(0)
    return torch.randn(2, 2, 6, 6), torch.randn(3, 2, 3, 3) / 4, torch.randn(3)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_pytorch(name):
    ours = TRANSFORMS[name](network(ct), *operands())
    exact = TRANSFORMS[name](network(F), *(tensor.double() for tensor in operands()))
    torch.testing.assert_close(ours, exact, check_dtype=False, rtol=1e-4, atol=1e-4)


def dual(f, x, *rest):
    with torch.autograd.forward_ad.dual_level():
        return f(torch.autograd.forward_ad.make_dual(x, x), *rest)


@pytest.mark.parametrize(
    "transform",
    [dual, lambda f, *args: func.jacfwd(f)(*args), lambda f, *args: func.hessian(loss(f))(*args)],
)
def test_forward_mode_raises(transform):
    with pytest.raises(convops.UnsupportedError, match="forward-mode"):
        transform(network(ct), *operands())


def test_the_operation_counts_are_those_of_pytorch():
    def counts(module):
        with FlopCounterMode(display=False) as counter:
            y = network(module)(*(tensor.requires_grad_() for tensor in operands()))
            forward = counter.get_total_flops()
            y.sum().backward()
        return forward, counter.get_total_flops()

    assert counts(ct) == counts(F)
    assert counts(ct)[0] > 0


def test_the_package_works_without_private_names():
    code = """import torch
# PyTorch's own code still needs some of these, so they are hidden only from the import.
hidden = [(torch._C, "_dispatch_tls_local_include_set"), (torch._C._autograd, "_profiler_enabled")]
saved = [getattr(owner, name) for owner, name in hidden]
for owner, name in hidden:
    delattr(owner, name)
import convops.torch as ct
for (owner, name), value in zip(hidden, saved):
    setattr(owner, name, value)
w = torch.ones(1, 2, 3, requires_grad=True)
y = ct.conv1d(torch.ones(1, 2, 3), w)
y.backward()
print(y.item(), w.grad.sum().item())"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"6.0", b"6.0"]
