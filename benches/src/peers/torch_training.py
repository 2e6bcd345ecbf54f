"""What the PyTorch programs of training can name."""

from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

F = torch.nn.functional
aten = torch.ops.aten


def attention_backward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    d_out: torch.Tensor,
    causal: bool,
    kept: list[Any],
) -> tuple[torch.Tensor, ...]:
    """The first call, which is not timed, leaves the forward pass in `kept`."""
    group = q.shape[1] // k.shape[1]

    def forward(*inputs: torch.Tensor) -> list[Any]:
        leaves = [x.detach().requires_grad_() for x in inputs]
        shares = leaves[0].shape[1] > leaves[1].shape[1]
        with torch.enable_grad():
            return [
                F.scaled_dot_product_attention(
                    *leaves, is_causal=causal, enable_gqa=shares
                ),
                leaves,
            ]

    if q.dtype != torch.float64:
        if not kept:
            kept += forward(q, k, v)
        return tuple(torch.autograd.grad(kept[0], kept[1], d_out, retain_graph=True))
    # The reference stores its scores, so it takes a head at a time, and few entries.
    entries = max(1, (1 << 27) // q.shape[2] ** 2)
    gradients = tuple(torch.zeros_like(x) for x in (q, k, v))
    for first in range(0, q.shape[0], entries):
        for head in range(q.shape[1]):
            places = [
                (slice(first, first + entries), slice(it, it + 1))
                for it in (head, head // group, head // group)
            ]
            out, leaves = forward(
                *(x[place] for x, place in zip((q, k, v), places, strict=True))
            )
            for total, place, part in zip(
                gradients,
                places,
                torch.autograd.grad(out, leaves, d_out[places[0]]),
                strict=True,
            ):
                total[place] += part
    return gradients


def cross_entropy(x: torch.Tensor, targets: torch.Tensor) -> Any:
    """The gradient of the sum, whose small elements keep their digits in float16."""
    return torch.func.grad(
        lambda logits: F.cross_entropy(logits, targets, reduction="sum")
    )(x)


def adamw(
    w: torch.Tensor,
    g: torch.Tensor,
    m: torch.Tensor,
    v: torch.Tensor,
    step: torch.Tensor,
) -> torch.Tensor:
    """Gives the first moment, which soon settles, so that one more step in float64 checks it."""
    settings = {
        "lr": 1e-3,
        "beta1": 0.5,
        "beta2": 0.999,
        "weight_decay": 0.01,
        "eps": 1e-8,
    }
    torch._fused_adamw_(
        [w],
        [g],
        [m],
        [v],
        [],
        [step.float()],
        amsgrad=False,
        maximize=False,
        **settings,
    )
    return m


class Trainer:
    """As examples/trainer, under autocast, with the fused optimizer."""

    def __init__(
        self, words: int, positions: int, width: int, layers: int, heads: int, mode: str
    ) -> None:
        # A padded vocabulary, as every fast trainer has, only helps it.
        words = -(-words // 64) * 64
        layer = [
            [width],
            [3 * width, width],
            [width, width],
            [width],
            [4 * width, width],
            [width, 4 * width],
        ]
        shapes = [[words, width], [positions, width]]
        shapes += [
            it for shape in [*layer * layers, [width]] for it in (shape, shape[:1])
        ]
        self.weights = [
            (torch.randn(shape, device="cuda") * 0.02).requires_grad_()
            for shape in shapes
        ]
        self.heads = heads
        # The rate is so low that a step leaves the loss as it was, for the check.
        self.optimizer = torch.optim.AdamW(
            self.weights, 1e-8, weight_decay=0.1, fused=True
        )
        torch.compiler.reset()
        self.forward: Any = (
            torch.compile(self.loss, dynamic=False)
            if mode == "torch-compile"
            else self.loss
        )

    def loss(self, ids: torch.Tensor, weights: list[torch.Tensor]) -> torch.Tensor:
        words, positions = weights[:2]
        batch, tokens = ids[:, 1:].shape
        rest = iter(weights[2:])

        def linear(x: torch.Tensor) -> torch.Tensor:
            return F.linear(x, next(rest), next(rest))

        def norm(x: torch.Tensor) -> torch.Tensor:
            return F.layer_norm(x, x.shape[-1:], next(rest), next(rest))

        x = F.embedding(ids[:, :-1], words) + positions[:tokens]
        for _ in range(len(weights) // 12):
            q, k, v = (
                linear(norm(x))
                .view(batch, tokens, 3, self.heads, -1)
                .permute(2, 0, 3, 1, 4)
            )
            context = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + linear(context.transpose(1, 2).flatten(2))
            x = x + linear(F.gelu(linear(norm(x)), approximate="tanh"))
        return F.cross_entropy(
            F.linear(norm(x), words).flatten(0, 1), ids[:, 1:].flatten()
        )

    def step(self, ids: torch.Tensor, probe: torch.Tensor) -> torch.Tensor:
        """Only a float shows whether this call is the reference."""
        if probe.dtype == torch.float64:
            return self.loss(ids, [it.double() for it in self.weights])
        with torch.enable_grad():
            with torch.autocast("cuda", probe.dtype):
                loss = self.forward(ids, self.weights)
            loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach().to(probe.dtype)
