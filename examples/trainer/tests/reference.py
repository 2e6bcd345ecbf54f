"""Records PyTorch's losses and gradient norms: distilgpt2.txt and seeded.txt, for the tests of those names."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config

NAME = "distilbert/distilgpt2"
NO_DROPOUT = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
POOL = 1_000_003

folder = Path(__file__).parent


def train(model, batches, rate):
    groups = [
        {
            "params": [p for p in model.parameters() if p.dim() == rank],
            "weight_decay": decay,
        }
        for rank, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, rate)
    for batch in batches:
        optimizer.zero_grad()
        logits = model(batch[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), batch[:, 1:].flatten()
        )
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        yield f"{loss.item():.6f} {norm.item():.6f}\n"


def pretrained():
    ids = AutoTokenizer.from_pretrained(NAME)(
        (folder / "text.txt").read_text(encoding="utf-8")
    )["input_ids"]
    model = AutoModelForCausalLM.from_pretrained(
        NAME, dtype=torch.float32, **NO_DROPOUT
    )
    batches = (
        torch.tensor([ids[start : start + 25] for start in (6 * step, 6 * step + 60)])
        for step in range(5)
    )
    return train(model, batches, 1e-4)


def seeded():
    config = GPT2Config(
        vocab_size=101, n_positions=160, n_embd=128, n_layer=2, n_head=2, **NO_DROPOUT
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    index = torch.arange(POOL)
    pool = ((index * index % POOL * 48271 + index) % POOL % 255 - 127) / 4096
    for name, tensor in model.transformer.named_parameters():
        start = 0
        for byte in name.encode():
            start = (start * 131 + byte) % POOL
        values = pool[(start + torch.arange(tensor.numel())) % POOL].view_as(tensor)
        tensor.data.copy_(values + (tensor.dim() == 1 and name.endswith("weight")))
    place, row = torch.arange(151), torch.arange(3)[:, None]
    return train(
        model, ((step + 17 * row + place * (row + 1)) % 101 for step in range(50)), 1e-3
    )


for file, lines in ("distilgpt2.txt", pretrained()), ("seeded.txt", seeded()):
    (folder / file).write_text("".join(lines))
