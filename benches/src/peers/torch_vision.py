"""What the PyTorch programs of convolution can name. Their tensors are channels-last."""

import torch  # type: ignore[import-not-found, unused-ignore]

F = torch.nn.functional
Layer = tuple[torch.Tensor, torch.Tensor, int]


def channels_first(x: torch.Tensor) -> torch.Tensor:
    """Only the order of the axes changes, to the one that PyTorch's functions take."""
    return x.permute(0, 3, 1, 2)


def resnet50_layers(dtype: torch.dtype) -> list[list[Layer]]:
    """With batch norm folded in: the stem and the head, and then each block, whose fourth is a shortcut."""

    def layer(filters: int, channels: int, kernel: int, stride: int = 1) -> Layer:
        weights = torch.randn(filters, kernel, kernel, channels, device="cuda")
        weights /= kernel * channels**0.5
        bias = torch.randn(filters, device="cuda") / 8
        return channels_first(weights.to(dtype)), bias.to(dtype), stride

    blocks, inputs = [[layer(64, 3, 7, 2), layer(1000, 2048, 1)]], 64
    for width, count in (64, 3), (128, 4), (256, 6), (512, 3):
        for index in range(count):
            stride = 2 if index == 0 and width > 64 else 1
            block = [
                layer(width, inputs, 1),
                layer(width, width, 3, stride),
                layer(4 * width, width, 1),
            ]
            blocks.append(block + [layer(4 * width, inputs, 1, stride)] * (index == 0))
            inputs = 4 * width
    return blocks


def resnet50(pictures: torch.Tensor, blocks: list[list[Layer]]) -> torch.Tensor:
    def conv(x: torch.Tensor, layer: Layer) -> torch.Tensor:
        weights, bias, stride = layer
        return F.conv2d(
            x, weights.to(x.dtype), bias.to(x.dtype), stride, weights.shape[2] // 2
        )

    stem, (head, head_bias, _) = blocks[0]
    x = F.max_pool2d(conv(channels_first(pictures), stem).relu_(), 3, 2, 1)
    for first, second, third, *shortcut in blocks[1:]:
        inner = conv(conv(conv(x, first).relu_(), second).relu_(), third)
        x = inner.add_(conv(x, shortcut[0]) if shortcut else x).relu_()
    return F.linear(x.mean((2, 3)), head.flatten(1).to(x.dtype), head_bias.to(x.dtype))
