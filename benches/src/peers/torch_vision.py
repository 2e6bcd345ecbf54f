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


def resnet50(
    pictures: torch.Tensor, blocks: list[list[Layer]], is_eager: bool
) -> torch.Tensor:
    """Eagerly it calls cuDNN's fused forms, which the compiler does not take, and float64 lacks."""

    def conv(x: torch.Tensor, layer: Layer) -> torch.Tensor:
        weights, bias, stride = layer
        return F.conv2d(
            x, weights.to(x.dtype), bias.to(x.dtype), stride, weights.shape[2] // 2
        )

    def rectified(
        x: torch.Tensor, layer: Layer, shortcut: torch.Tensor | None = None
    ) -> torch.Tensor:
        if not is_eager or x.dtype == torch.float64:
            return (
                conv(x, layer) if shortcut is None else conv(x, layer) + shortcut
            ).relu_()
        weights, bias, stride = layer
        rest = bias, [stride] * 2, [weights.shape[2] // 2] * 2, [1, 1], 1
        if shortcut is None:
            return torch.cudnn_convolution_relu(x, weights, *rest)
        return torch.cudnn_convolution_add_relu(x, weights, shortcut, 1, *rest)

    stem, (head, head_bias, _) = blocks[0]
    x = F.max_pool2d(rectified(channels_first(pictures), stem), 3, 2, 1)
    for first, second, third, *shortcut in blocks[1:]:
        inner = rectified(rectified(x, first), second)
        x = rectified(inner, third, conv(x, shortcut[0]) if shortcut else x)
    return F.linear(x.mean((2, 3)), head.flatten(1).to(x.dtype), head_bias.to(x.dtype))
