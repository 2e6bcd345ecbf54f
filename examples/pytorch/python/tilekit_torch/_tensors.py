"""How tensors and streams reach the native half."""

import torch


def check_device(name: str, tensor: torch.Tensor) -> None:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ValueError(f"`{name}` is on {tensor.device}, not on the CPU or a GPU")


def capsules(**tensors: object) -> list[tuple[str, object]]:
    return [(name, _capsule(name, tensor)) for name, tensor in tensors.items()]


def _capsule(name: str, tensor: object) -> object:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"`{name}` is a {type(tensor).__name__}, not a tensor")
    if tensor.layout != torch.strided:
        raise TypeError(f"`{name}` is {tensor.layout}, not dense")
    check_device(name, tensor)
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


def current_stream(tensor: torch.Tensor) -> tuple[tuple[int, int], int | None]:
    kind, number = tensor.__dlpack_device__()
    if tensor.is_cpu:
        return (int(kind), number), None
    return (int(kind), number), torch.cuda.current_stream(tensor.device).cuda_stream
