"""Records the logits of timm's own models in f32: a line for each, in logits.txt."""

from pathlib import Path

import timm
import torch

PRIME = 1_000_003


def seeded(name, shape):
    start = 0
    for byte in name.encode():
        start = (start * 131 + byte) % PRIME
    i = start + torch.arange(shape.numel())
    values = ((i * i % PRIME * 48271 + i) % PRIME % 255 / 127 - 1).view(shape)
    if len(shape) == 1:
        return values / 8 + name.endswith(("weight", "var"))
    return values * (3 / shape[1:].numel()) ** 0.5


def pictures(height, width):
    axes = torch.meshgrid(*map(torch.arange, (2, 3, height, width)), indexing="ij")
    image, channel, y, x = axes
    return (x * (image + 2) + y * (channel + 1) + x * y // 16) % 64 / 16 - 2


def line(name, model, height, width):
    logits = model.eval()(pictures(height, width))[:, ::10].flatten().tolist()
    return " ".join([name, *(f"{logit:.6f}" for logit in logits)]) + "\n"


lines = []
for size in "resnet18", "resnet50":
    name = f"timm/{size}.a1_in1k"
    lines.append(line(name, timm.create_model(f"hf_hub:{name}", True), 224, 224))
    model = timm.create_model(size)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(seeded(name, tensor.shape))
    lines.append(line(size, model, 75, 64))
Path(__file__).with_name("logits.txt").write_text("".join(lines))
