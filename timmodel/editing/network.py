"""An editing network: encoder, text encoder, method and decoder, as its config names them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from shards.labels import LabelSpace
from timmodel.editing.config import ModelConfig
from timmodel.editing.interface import AuxInputs, Edited
from timmodel.editing.operator.tim_gan import TimGan
from timmodel.editing.painter.encoder import PatchEncoder
from timmodel.editing.painter.label_painter import LabelPainter
from timmodel.editing.painter.rgb_painter import RgbPainter
from timmodel.editing.paper.autoencoder import Encoder, Generator
from timmodel.editing.paper.baselines import DmGan, Geneva, TaGan, TirgGan, Unedited
from timmodel.text.encoder import WordEncoder, Words

METHODS: dict[str, Callable[[ModelConfig, int], nn.Module]] = {
    "tim-gan": TimGan,
    "tirg-gan": TirgGan,
    "geneva": Geneva,
    "ta-gan": TaGan,
    "dm-gan": DmGan,
    "autoencoder": lambda config, word_width: Unedited(),
}
"""A method is made from (config, word width), and maps (features, Words, AuxInputs) to Edited.
A new one is also listed in `ModelConfig.method`, and trains with the `paper` preset."""


class EditNetwork(nn.Module):
    encoder: Encoder | PatchEncoder
    decoder: Generator | LabelPainter | RgbPainter
    palette: Tensor | None

    def __init__(self, config: ModelConfig, space: LabelSpace | None, bert: nn.Module) -> None:
        super().__init__()
        channels, blocks = config.channels, config.painter_blocks
        if config.backbone == "autoencoder":
            self.encoder, self.decoder = Encoder(channels, space), Generator(channels, space)
        elif space:
            self.encoder = PatchEncoder(channels, space)
            self.decoder = LabelPainter(channels, blocks, len(space))
        else:
            self.encoder, self.decoder = PatchEncoder(channels, None), RgbPainter(channels, blocks)
        self.text = WordEncoder(bert, config.word_dropout)
        self.method = METHODS[config.method](config, self.text.width)
        palette = torch.tensor(space.palette) if space else None
        self.register_buffer("palette", palette, persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, source: Tensor, words: Words, aux: AuxInputs) -> tuple[Any, Edited]:
        """Return the decoder's output, which its `compose` turns into images, and the method's."""
        encoded = self.encoder(source)
        edited = self.method(encoded.features, words, aux)
        return self.decoder(edited, encoded), edited
