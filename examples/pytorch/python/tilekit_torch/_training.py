"""Attention and RMS norm as differentiable custom ops, which `torch.compile` can trace."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _native
from ._tensors import capsules, current_stream


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """As `scaled_dot_product_attention` with `enable_gqa`. Gradients need heads of up to 128, and repeat bit for bit."""
    out: Tensor = _attention(q, k, v, causal)[0]
    return out


def rms_norm(x: Tensor, weight: Tensor, epsilon: float = 1e-6) -> Tensor:
    """`x / sqrt(mean(x²) + epsilon) * weight` along the last axis. Its gradients repeat bit for bit."""
    y: Tensor = _rms_norm(x, weight.contiguous(), epsilon)[0]
    return y


def _register(name: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    op = torch.library.custom_op(f"tilekit::{name}", run, mutates_args=())
    op.register_fake(fake)
    return op


def _like(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, memory_format=torch.contiguous_format)


def _attention_outputs(
    q: Tensor, k: Tensor, v: Tensor, causal: bool
) -> tuple[Tensor, Tensor]:
    rows = q.shape[:-1]
    return q.new_empty(rows + v.shape[-1:]), q.new_empty(rows, dtype=torch.float32)


def _run_attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool
) -> tuple[Tensor, Tensor]:
    out, logs = _attention_outputs(q, k, v, causal)
    _native.attention(
        current_stream(q), capsules(q=q, k=k, v=v, out=out, logs=logs), causal
    )
    return out, logs


def _attention_gradients(
    q: Tensor, k: Tensor, v: Tensor, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return _like(q), _like(k), _like(v)


def _run_attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    logs: Tensor,
    d_out: Tensor,
    causal: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = _attention_gradients(q, k, v)
    tensors = capsules(
        q=q, k=k, v=v, out=out, logs=logs, d_out=d_out, dq=dq, dk=dk, dv=dv
    )
    _native.attention_backward(current_stream(q), tensors, causal)
    return dq, dk, dv


def _keep_attention(
    ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]
) -> None:
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.causal = inputs[3]


def _differentiate_attention(ctx: Any, d_out: Tensor, _: Tensor) -> tuple[Any, ...]:
    return *_attention_backward(*ctx.saved_tensors, d_out, ctx.causal), None


_attention = _register("attention", _run_attention, _attention_outputs)
_attention.register_autograd(_differentiate_attention, setup_context=_keep_attention)
_attention_backward = _register(
    "attention_backward", _run_attention_backward, _attention_gradients
)


def _norm_outputs(x: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return _like(x), x.new_empty(x.shape[:-1], dtype=torch.float32)


def _run_rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    y, scale = _norm_outputs(x)
    _native.rms_norm(
        current_stream(x), capsules(x=x, weight=weight, y=y, scale=scale), epsilon
    )
    return y, scale


def _norm_gradients(x: Tensor, weight: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return _like(x), torch.empty_like(weight, dtype=torch.float32)


def _run_rms_norm_backward(
    x: Tensor, weight: Tensor, scale: Tensor, dy: Tensor
) -> tuple[Tensor, Tensor]:
    dx, d_weight = _norm_gradients(x, weight)
    tensors = capsules(x=x, weight=weight, scale=scale, dy=dy, dx=dx, d_weight=d_weight)
    _native.rms_norm_backward(current_stream(x), tensors)
    return dx, d_weight


def _keep_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:2], output[1])
    ctx.mark_non_differentiable(output[1])


def _differentiate_norm(ctx: Any, dy: Tensor, _: Tensor) -> tuple[Any, ...]:
    dx, d_weight = _rms_norm_backward(*ctx.saved_tensors, dy)
    return dx, d_weight.to(dx.dtype), None


_rms_norm = _register("rms_norm", _run_rms_norm, _norm_outputs)
_rms_norm.register_autograd(_differentiate_norm, setup_context=_keep_norm)
_rms_norm_backward = _register(
    "rms_norm_backward", _run_rms_norm_backward, _norm_gradients
)
