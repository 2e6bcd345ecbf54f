"""Records what the transformers package gives: greedy.txt for transformers.rs, and logits.txt for seeded.rs."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
POOL = 1_000_003

folder = Path(__file__).parent
torch.set_grad_enabled(False)


def greedy_tokens():
    """For each prompt, a line of its tokens and one of the 64 that follow, past any end."""
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    for prompt in (folder / "prompts.txt").read_text(encoding="utf-8").splitlines():
        messages = [{"role": "user", "content": prompt}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)[
            "input_ids"
        ]
        yield ids
        cache, made = None, []
        for _ in range(64):
            step = model(torch.tensor([made[-1:] or ids]), past_key_values=cache)
            cache = step.past_key_values
            made.append(int(step.logits[0, -1].argmax()))
        yield made


def seeded_logits():
    """Of the prompts and the weights of seeded.rs, at each last token."""
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    rope = {
        "rope_type": "llama3",
        "rope_theta": 5e5,
        "original_max_position_embeddings": 64,
    }
    config = Qwen2Config(
        vocab_size=96,
        hidden_size=256,
        intermediate_size=384,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        rms_norm_eps=1e-5,
        rope_parameters=rope | scaling,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    index = torch.arange(POOL)
    pool = (index * index % POOL * 48271 + index) % POOL % 255 - 127
    for name, tensor in model.named_parameters():
        start = 0
        for byte in name.encode():
            start = (start * 131 + byte) % POOL
        inputs = (
            1 << (tensor.shape[1].bit_length() - 1) // 2 if tensor.dim() == 2 else 1
        )
        values = pool[(start + torch.arange(tensor.numel())) % POOL]
        tensor.copy_(values.view_as(tensor) / (128 * inputs))
    for length in (3, 40, 300):
        logits = model(
            torch.tensor([[(7 * i + length) % 96 for i in range(length)]])
        ).logits
        yield [f"{value:.6f}" for value in logits[0, -1].tolist()]


for file, rows in ("greedy.txt", greedy_tokens()), ("logits.txt", seeded_logits()):
    (folder / file).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
