"""tilekit's kernels on torch tensors, on torch's current stream and with no copy."""

import torch

from . import _native
from ._tensors import capsules, check_device, current_stream
from ._training import attention, rms_norm

__all__ = ["attention", "gated_norm", "iota", "rms_norm"]


def gated_norm(
    x: torch.Tensor, gate: torch.Tensor, weight: torch.Tensor, epsilon: float = 1e-6
) -> torch.Tensor:
    """`rms_norm(x) * weight * silu(gate)` along the last axis, in float32 or bfloat16.

    `x` and `gate` may have any strides, and `gate` is broadcast. It has no gradient.
    """
    inputs = capsules(x=x, gate=gate, weight=weight)
    y = torch.empty_like(x, memory_format=torch.contiguous_format)
    _native.gated_norm(current_stream(y), inputs + capsules(y=y), epsilon)
    return y


def iota(length: int, device: torch.device | str = "cpu") -> torch.Tensor:
    """0, 1, 2 and so on in int64, in memory that tilekit allocates and hands over."""
    if length < 0:
        raise ValueError(f"`length` is {length}, which is negative")
    place = torch.empty(0, device=device)
    check_device("device", place)
    with torch.cuda.device_of(place):
        if place.is_cuda and torch.cuda.is_current_stream_capturing():
            raise RuntimeError("its memory would outlive the capture of a graph")
    return torch.from_dlpack(_native.iota(current_stream(place), length))
