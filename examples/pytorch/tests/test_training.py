from functools import partial

import pytest
import torch
from test_extension import numbers, on_each_device
from tilekit_torch import attention, rms_norm

F = torch.nn.functional
in_each_type = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


def assert_differentiates_alike(ours, theirs, inputs):
    def results(function, inputs):
        leaves = [x.detach().requires_grad_() for x in inputs]
        y = function(*leaves)
        dy = numbers(*y.shape).bfloat16().to(y)
        return [y, *torch.autograd.grad(y, leaves, dy)]

    limit = 1e-2 if inputs[0].dtype == torch.bfloat16 else 1e-5
    expected = results(theirs, [x.double() for x in inputs])
    for function in ours, torch.compile(ours, backend="aot_eager", fullgraph=True):
        for found, due in zip(results(function, inputs), expected, strict=True):
            assert found.dtype == inputs[0].dtype
            assert torch.dist(found.double(), due) < limit * due.norm()


@on_each_device
@in_each_type
@pytest.mark.parametrize("causal", [False, True])
def test_attention_has_torchs_gradients(device, dtype, causal):
    q = numbers(2, 70, 4, 24, device=device, dtype=dtype).transpose(1, 2)
    k, v = numbers(2, 2, 2, 70, 24, device=device, dtype=dtype)
    theirs = partial(F.scaled_dot_product_attention, is_causal=causal, enable_gqa=True)
    assert_differentiates_alike(partial(attention, causal=causal), theirs, [q, k, v])


@on_each_device
@in_each_type
def test_rms_norm_has_torchs_gradients(device, dtype):
    x, weight = (
        numbers(*it, device=device, dtype=dtype) for it in [(3, 50, 33), (66,)]
    )
    assert_differentiates_alike(
        rms_norm, lambda x, w: F.rms_norm(x, (33,), w, 1e-6), [x, weight[::2]]
    )


def test_a_mismatch_is_named():
    with pytest.raises(ValueError, match="`weight` has 5 elements"):
        rms_norm(numbers(2, 4), numbers(5))
    with pytest.raises(TypeError, match="holds f64"):
        rms_norm(numbers(2, 4).double(), numbers(4).double())
