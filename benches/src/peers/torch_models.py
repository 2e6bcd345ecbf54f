"""What the PyTorch programs can name."""

from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from torch.nn.attention.flex_attention import (  # type: ignore[import-not-found, unused-ignore]
    create_block_mask,
    flex_attention,
)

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


def varlen(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    ends: torch.Tensor,
    most: int,
    causal: bool,
) -> torch.Tensor:
    """Of `[tokens, heads, width]`, with each entry's tokens between two of `ends`."""
    if q.dtype != torch.float64:
        forward = torch.ops.aten._flash_attention_forward
        return forward(q, k, v, ends, ends, most, most, 0.0, causal, False)[0]
    parts = (
        x.transpose(0, 1)[None].tensor_split(ends[1:-1].tolist(), 2) for x in (q, k, v)
    )
    entries = [attention(q, k, v, causal) for q, k, v in zip(*parts, strict=True)]
    return torch.cat(entries, 2)[0].transpose(0, 1)


class Flex:
    """flex_attention with its block mask, which is made once. A window or a cap of 0 is none."""

    def __init__(
        self, heads: int, tokens: int, causal: int, window: int, cap: float, alibi: int
    ) -> None:
        slopes = torch.exp2(-8 * torch.arange(1, heads + 1, device="cuda") / heads)

        def keeps(entry: Any, head: Any, query: Any, key: Any) -> Any:
            near = (query - key).abs() < (window or tokens)
            return (
                near & (query >= key)
                if window and causal
                else query >= key
                if causal
                else near
            )

        def score(score: Any, entry: Any, head: Any, query: Any, key: Any) -> Any:
            score = cap * torch.tanh(score / cap) if cap else score
            return score + slopes[head] * (key - query) if alibi else score

        self.keeps, self.score = keeps, score
        self.mask = create_block_mask(keeps, None, None, tokens, tokens)

    def __call__(
        self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        group = q.shape[1] // k.shape[1]
        if q.dtype != torch.float64:
            return flex_attention(q, k, v, self.score, self.mask, enable_gqa=group > 1)
        key, out = torch.arange(q.shape[2], device="cuda"), torch.empty_like(q)
        hidden = ~self.keeps(0, 0, key[:, None], key)
        for entry in range(q.shape[0]):
            for head in range(q.shape[1]):
                scores = (
                    q[entry, head] @ k[entry, head // group].t() / q.shape[3] ** 0.5
                )
                scores = self.score(scores, entry, head, key[:, None], key)
                weights = scores.masked_fill(hidden, -torch.inf).softmax(-1)
                out[entry, head] = weights @ v[entry, head // group]
        return out


def sample(x: torch.Tensor, u: torch.Tensor, k: int, p: float) -> torch.Tensor:
    """The logits of the tokens that it draws, as rounding may move a draw to a neighbour."""
    logits, tokens = x.topk(k) if k else x.sort(descending=True)
    shares = logits.softmax(-1, torch.promote_types(x.dtype, torch.float))
    sums = shares.cumsum(-1)
    total = sums.masked_fill(sums - shares >= p, 0).amax(-1, keepdim=True)
    places = (sums < u.abs() * total).sum(-1, keepdim=True)
    return x.gather(-1, tokens.gather(-1, places))


def llama_layer(
    x: torch.Tensor,
    term: torch.Tensor,
    turns: torch.Tensor,
    position: torch.Tensor,
    cache: list[torch.Tensor],
    weights: list[torch.Tensor],
) -> tuple[torch.Tensor, torch.Tensor]:
    """Its last sum is left to the next, which fuses it with its norm."""
    before, qkv, mix, after, gate_up, down = (it.to(x.dtype) for it in weights)
    keys, values = (it.to(x.dtype) for it in cache)
    batch, key_heads, _, width = keys.shape
    x = x + term
    heads = F.linear(F.rms_norm(x, before.shape, before, 1e-5), qkv).view(
        batch, -1, 1, width
    )
    qk, v = heads[:, :-key_heads], heads[:, -key_heads:]
    low, high = qk.chunk(2, -1)
    qk = torch.cat(
        [low * turns[0] - high * turns[1], high * turns[0] + low * turns[1]], -1
    ).to(x.dtype)
    keys[:, :, position], values[:, :, position] = qk[:, -key_heads:], v
    context = F.scaled_dot_product_attention(
        qk[:, :-key_heads], keys, values, enable_gqa=True
    )
    x = x + F.linear(context.reshape(batch, -1), mix)
    gate, up = F.linear(F.rms_norm(x, after.shape, after, 1e-5), gate_up).chunk(2, -1)
    return x, F.linear(F.silu(gate) * up, down)


def llama_head(
    x: torch.Tensor, term: torch.Tensor, norm: torch.Tensor, words: torch.Tensor
) -> torch.Tensor:
    return F.linear(F.rms_norm(x + term, norm.shape, norm.to(x.dtype), 1e-5), words)


class Llama:
    """A step of examples/decoder up to its logits, over a dense cache with no mask, which only helps it.

    One layer is compiled for all, which gives the kernels of the whole in a fraction of the time.
    """

    def __init__(
        self,
        layers: int,
        words: int,
        hidden: int,
        inner: int,
        heads: int,
        key_heads: int,
        batch: int,
        cached: int,
    ) -> None:
        def random(*shape: int) -> torch.Tensor:
            scale = shape[1] ** -0.5 if len(shape) == 2 else 1
            return torch.empty(shape, dtype=torch.bfloat16, device="cuda").uniform_(
                -scale, scale
            )

        width = hidden // heads
        qkv = (heads + 2 * key_heads) * width
        shapes = (
            [hidden],
            [qkv, hidden],
            [hidden, hidden],
            [hidden],
            [2 * inner, hidden],
            [hidden, inner],
        )
        self.weights = [[random(*shape) for shape in shapes] for _ in range(layers)]
        self.caches = [
            [random(batch, key_heads, cached + 1, width) for _ in "kv"]
            for _ in range(layers)
        ]
        self.norm, self.turns = random(hidden), random(1, 2, width // 2)[0].float()
        self.position = torch.tensor([cached], device="cuda")
        torch.compiler.reset()
        self.compiled = [
            torch.compile(it, dynamic=False, fullgraph=True)
            for it in (llama_layer, llama_head)
        ]

    def __call__(self, ids: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
        plain: list[Any] = [llama_layer, llama_head]
        layer, head = plain if words.dtype == torch.float64 else self.compiled
        x = F.embedding(ids, words)
        term = torch.zeros_like(x)
        for cache, weights in zip(self.caches, self.weights, strict=True):
            x, term = layer(x, term, self.turns, self.position, cache, weights)
        return head(x, term, self.norm, words)
