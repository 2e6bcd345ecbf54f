"""tilekit's kernels on torch tensors, on torch's current stream and with no copy."""

import torch

from . import _native

__all__ = ["gated_norm", "iota"]


def gated_norm(
    x: torch.Tensor, gate: torch.Tensor, weight: torch.Tensor, epsilon: float = 1e-6
) -> torch.Tensor:
    """`rms_norm(x) * weight * silu(gate)` along the last axis, in float32 or bfloat16.

    `x` and `gate` may have any strides, and `gate` is broadcast. It has no gradient.
    """
    inputs = _capsule("x", x), _capsule("gate", gate), _capsule("weight", weight)
    y = torch.empty_like(x, memory_format=torch.contiguous_format)
    _native.gated_norm(_current_stream(y), *inputs, _capsule("y", y), epsilon)
    return y


def iota(length: int, device: torch.device | str = "cpu") -> torch.Tensor:
    """0, 1, 2 and so on in int64, in memory that tilekit allocates and hands over."""
    if length < 0:
        raise ValueError(f"`length` is {length}, which is negative")
    place = torch.empty(0, device=device)
    _check_device("device", place)
    with torch.cuda.device_of(place):
        if place.is_cuda and torch.cuda.is_current_stream_capturing():
            raise RuntimeError("its memory would outlive the capture of a graph")
    return torch.from_dlpack(_native.iota(_current_stream(place), length))


def _check_device(name: str, tensor: torch.Tensor) -> None:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ValueError(f"`{name}` is on {tensor.device}, not on the CPU or a GPU")


def _capsule(name: str, tensor: object) -> object:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"`{name}` is a {type(tensor).__name__}, not a tensor")
    if tensor.layout != torch.strided:
        raise TypeError(f"`{name}` is {tensor.layout}, not dense")
    _check_device(name, tensor)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"`{name}` requires a gradient; call this under torch.no_grad()"
        )
    with torch.cuda.device_of(tensor):
        # DLPack has no lazy signs. -1 asks for no wait, as the op runs on the current stream.
        plain = tensor.detach().resolve_conj().resolve_neg()
        return plain.__dlpack__(
            stream=-1 if plain.is_cuda else None, max_version=(1, 0)
        )


def _current_stream(tensor: torch.Tensor) -> tuple[tuple[int, int], int | None]:
    kind, number = tensor.__dlpack_device__()
    if tensor.is_cpu:
        return (int(kind), number), None
    return (int(kind), number), torch.cuda.current_stream(tensor.device).cuda_stream
