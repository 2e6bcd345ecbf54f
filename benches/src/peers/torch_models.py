"""What the PyTorch programs can name."""

import torch  # type: ignore[import-not-found, unused-ignore]

F = torch.nn.functional


def attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool
) -> torch.Tensor:
    group = q.shape[1] // k.shape[1]
    if q.dtype != torch.float64:
        return F.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=group > 1
        )
    # The reference stores its scores, so it takes a head at a time, and few entries.
    entries = max(1, (1 << 28) // (q.shape[2] * k.shape[2]))
    out = q.new_empty(*q.shape[:3], v.shape[3])
    for first in range(0, q.shape[0], entries):
        some = slice(first, first + entries)
        for head in range(q.shape[1]):
            keys, values = k[some, head // group], v[some, head // group]
            out[some, head] = F.scaled_dot_product_attention(
                q[some, head], keys, values, is_causal=causal
            )
    return out


def encoder(
    ids: torch.Tensor,
    words: torch.Tensor,
    positions: torch.Tensor,
    heads: int,
    *parameters: torch.Tensor,
) -> torch.Tensor:
    """As examples/encoder, but with no mask, which only helps it. Parameters are in order of use."""
    batch, tokens = ids.shape
    hidden = words.shape[1]
    rest = iter(parameters)

    def linear(x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, next(rest), next(rest))

    def norm(x: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(x, (hidden,), next(rest), next(rest), 1e-12)

    x = norm(F.embedding(ids, words) + positions)
    for _ in range(len(parameters) // 12):
        qkv = linear(x).view(batch, tokens, 3, heads, -1)
        context = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        x = norm(x + linear(context.transpose(1, 2).reshape(batch, tokens, hidden)))
        x = norm(x + linear(F.gelu(linear(x))))
    return F.normalize(x.mean(1))


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's e4m3 codes, and the scales in the type whose precision they have."""
    is_reference = x.dtype == torch.float64
    scales = x.abs().amax(-1, keepdim=True).to(x.dtype if is_reference else torch.float)
    codes = x / (scales / 448)
    return codes if is_reference else codes.to(torch.float8_e4m3fn), scales.to(x.dtype)


def int_mm(a: torch.Tensor, b: torch.Tensor, probe: torch.Tensor) -> torch.Tensor:
    """Only a float shows whether this call is the reference."""
    if probe.dtype == torch.float64:
        return a.double() @ b.double().t()
    return torch._int_mm(a, b.t())


def scaled_mm(
    a: torch.Tensor, b: torch.Tensor, of_a: torch.Tensor, of_b: torch.Tensor
) -> torch.Tensor:
    """`b` is [n, k]. Its scales lie as it does, and those of `a` are transposed."""
    if a.dtype != torch.float64:
        rows = of_a.t() if len(of_a) > 1 else of_a.view(-1, 1)
        cols = of_b.t() if len(of_a) > 1 else of_b.view(1, -1)
        return torch._scaled_mm(a, b.t(), rows, cols, out_dtype=torch.bfloat16)

    def scaled(x: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        blocks = x.view(len(scales), len(x) // len(scales), scales.shape[1], -1)
        return (blocks * scales[:, None, :, None]).view_as(x)

    return scaled(a, of_a.t()) @ scaled(b, of_b).t()


def grouped_mm(a: torch.Tensor, b: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    if a.dtype != torch.float64:
        return torch._grouped_mm(a, b.mT, ends)
    groups = a.tensor_split(ends[:-1].tolist())
    return torch.cat([rows @ its.t() for rows, its in zip(groups, b, strict=True)])


def scaled_grouped_mm(
    a: torch.Tensor,
    b: torch.Tensor,
    of_a: torch.Tensor,
    of_b: torch.Tensor,
    ends: torch.Tensor,
) -> torch.Tensor:
    if a.dtype == torch.float64:
        return grouped_mm(a * of_a[:, None], b * of_b[..., None], ends)
    return torch._scaled_grouped_mm(a, b.mT, of_a, of_b, ends, out_dtype=torch.bfloat16)


def moe(
    x: torch.Tensor,
    router: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
    top: int,
    scores: torch.dtype,
) -> torch.Tensor:
    """The reference has its scores in the same type, so that it chooses the same experts."""
    chosen, ids = (x.to(scores) @ router.to(scores).t()).topk(top)
    ids, order = ids.flatten().int().sort()
    experts = torch.arange(len(router), device=x.device, dtype=torch.int32)
    ends = torch.searchsorted(ids, experts, right=True, out_int32=True)
    gate, up = grouped_mm(x[order // top], gate_up, ends).chunk(2, -1)
    rows = grouped_mm(F.silu(gate) * up, down, ends)
    places = torch.empty_like(order)
    places[order] = torch.arange(len(order), device=x.device)
    weights = chosen.to(x.dtype).softmax(-1)
    return (rows[places].view(len(x), top, -1) * weights[..., None]).sum(1)
