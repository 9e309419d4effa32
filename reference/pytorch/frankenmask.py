"""FrankenMask in PyTorch, as the baseline. Its attribute names are the authors' checkpoint keys."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

PARTS = 18
STAGES = 7
_SMALL_SIDE = 8  # Up to here, reading a larger kernel costs more than `doubled` saves.


class InstanceNorm(nn.Module):
    """`nn.InstanceNorm2d` without its copy to channels-first memory, which defeats channels-last."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        centred = wide - wide.mean((2, 3), keepdim=True)
        return (centred * torch.rsqrt(centred.square().mean((2, 3), keepdim=True) + 1e-5)).to(x.dtype)


def edge_pad(x: torch.Tensor) -> torch.Tensor:
    if not torch.compiler.is_compiling():
        return functional.pad(x, (1, 1, 1, 1), mode="replicate")
    # The compiled gradient of a replicate pad fails on channels-last maps (PyTorch 2.13), and this form fuses.
    x = torch.cat([x[:, :, :1], x, x[:, :, -1:]], 2)
    return torch.cat([x[..., :1], x, x[..., -1:]], 3)


def doubled(x: torch.Tensor, conv: Any) -> torch.Tensor:
    """The 3x3 convolution of a doubled map as a transposed one, with 4/9 of the work."""
    weight = functional.pad(conv.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
    weight = weight[:, :, 1:] + weight[:, :, :-1]
    return functional.conv_transpose2d(edge_pad(x), weight[..., 1:] + weight[..., :-1], conv.bias, stride=2, padding=3)


def present_parts(labels: torch.Tensor) -> torch.Tensor:
    """The rows of the planes that are not empty. Their number varies, so call it outside a compiled function."""
    seen = labels.new_zeros((len(labels), 1 + PARTS), dtype=torch.bool).scatter_(1, labels.flatten(1).long(), True)
    return seen[:, 1:].flatten().nonzero()[:, 0]


class FrankenMask(nn.Module):
    """The paper's network, in the authors' form unless `batched`.

    That sends the parts through the encoder at once, channels last, and convolves large maps before they are doubled.
    """

    def __init__(self, width: int = 32, code_size: int = 512, batched: bool = False, library_norm: bool = True) -> None:
        super().__init__()
        self.batched = batched
        self.layout = torch.channels_last if batched else torch.contiguous_format
        widths = [width << stage for stage in range(STAGES)]

        def norm(channels: int) -> nn.Module:
            return nn.InstanceNorm2d(channels) if library_norm else InstanceNorm()

        self.encs = nn.Sequential()
        for inputs, outputs in zip([1, *widths], widths, strict=False):
            self.encs.extend([nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), norm(outputs), nn.LeakyReLU(0.2)])
        self.vaes = nn.Linear(widths[-1] * 4, code_size)
        self.pos_enc = nn.Parameter(torch.zeros(PARTS, 1, code_size))
        layer = nn.TransformerEncoderLayer(code_size, 8, batch_first=True)
        self.transformer_encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        self.d1 = nn.Linear(PARTS * code_size, widths[-1] * 4)
        falling = [*reversed(widths), PARTS]
        for stage in range(STAGES):
            self.add_module(f"d{stage + 2}", nn.Conv2d(falling[stage], falling[stage + 1], 3))
        self.decoder_norms = nn.ModuleList(norm(channels) for channels in falling[1:-1])
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=self.layout)

    def load_authors(self, state: dict[str, torch.Tensor]) -> None:
        """Loads a checkpoint without its unused layer and the biases that the norms cancel."""
        self.load_state_dict(
            {
                key: value
                for key, value in state.items()
                if not key.startswith("encoder_layer.") and not (key.startswith("encs.") and key.endswith(".bias"))
            }
        )

    def encode(self, labels: torch.Tensor, present: torch.Tensor | None = None) -> torch.Tensor:
        """Given `present_parts`, it skips the others, whose features are zero."""
        classes = torch.arange(1, PARTS + 1, device=labels.device)
        planes = (labels[:, None] == classes[:, None, None]).float()
        if not self.batched:
            return torch.stack([self.vaes(self.encs(plane).flatten(1)) for plane in planes.split(1, 1)], 1)
        planes = planes.flatten(0, 1)[:, None]
        rows = torch.arange(len(planes), device=labels.device) if present is None else present
        features = self.encs(planes[rows].contiguous(memory_format=self.layout)).flatten(1)
        features = features.new_zeros((len(planes), features.shape[1])).index_copy(0, rows, features)
        return self.vaes(features).unflatten(0, (-1, PARTS))

    def decode(self, codes: torch.Tensor) -> torch.Tensor:
        """Returns the logits of all 19 classes, channels first."""
        related = self.transformer_encoder(codes + self.pos_enc[:, 0])
        x = self.d1(related.flatten(1)).relu().unflatten(1, (-1, 2, 2)).contiguous(memory_format=self.layout)
        for stage in range(STAGES):
            conv = self.get_submodule(f"d{stage + 2}")
            if self.batched and x.shape[2] > _SMALL_SIDE:
                x = doubled(x, conv)
            else:
                x = conv(edge_pad(functional.interpolate(x, scale_factor=2.0)))
            if stage < STAGES - 1:
                x = functional.leaky_relu(self.decoder_norms[stage](x), 0.2)
        return torch.cat([(x.sum(1, keepdim=True) <= 0).to(x.dtype), x], 1)

    def draw(self, codes: torch.Tensor) -> torch.Tensor:
        return self.decode(codes).max(1).indices.to(torch.uint8)

    def loss(self, labels: torch.Tensor, present: torch.Tensor | None = None) -> torch.Tensor:
        return functional.cross_entropy(self.decode(self.encode(labels, present)), labels.long())
