"""The text operator of equation 2: edit the features `how` the text says, `where` it says."""

import torch
from torch import Tensor, nn

from timmodel.editing.config import ModelConfig
from timmodel.editing.interface import AuxInputs, Edited
from timmodel.editing.operator.heads import AttentionHead
from timmodel.editing.operator.how import How
from timmodel.editing.operator.where import ConvolutionView, Where
from timmodel.editing.painter.context import Context
from timmodel.editing.painter.placement import Placer
from timmodel.editing.paper.fusion import FUSIONS
from timmodel.layers import paper_block
from timmodel.text.encoder import Words


class TimGan(nn.Module):
    def __init__(self, config: ModelConfig, word_width: int) -> None:
        super().__init__()
        channels, width, layers = config.channels, config.text_width, config.how_layers
        self.config = config
        bounded = config.backbone == "painter"
        self.where_text = AttentionHead(word_width, channels, width, bounded)
        self.how_text = AttentionHead(word_width, channels, width, bounded)
        if config.context_layers:
            self.context = Context(channels, word_width, width, config.context_layers)
            self.placer = Placer(config)
            self.where = Where(channels, width)
        else:
            self.view = ConvolutionView(channels)
            self.where = Where(channels, width, paper_block(channels), paper_block(channels))
        match config.operator:
            case "routing" | "sharing" | "softmax" as strategy:
                self.how: nn.Module = How(strategy, channels, width, layers, config.how_blocks)
            case fusion:
                self.how = FUSIONS[fusion](channels, width, layers)

    def forward(self, features: Tensor, words: Words, aux: AuxInputs) -> Edited:
        where_text, where_attention = self.where_text(words, features)
        how_text, how_attention = self.how_text(words, features)
        if not self.config.text_adaptive:
            how_text, how_attention = torch.ones_like(how_text), None
        if self.config.context_layers:
            context = self.context(features, words, where_text)
            view, placement, loss = self.placer(
                features, context, how_text, aux.geometry, aux.noise
            )
            changed, routes = self.how(view, how_text)
        else:
            view, placement, loss = self.view(features), None, None
            changed, routes = self.how(features, how_text)
        if not self.config.spatial_mask:
            return Edited(changed, None, None, how_attention, routes, placement, loss)

        logits = self.where(view, where_text)
        mask = logits.sigmoid()
        if aux.mask is not None and aux.use_mask is not None:
            mask = torch.where(aux.use_mask[:, None, None, None], aux.mask, mask)
        mask = mask.to(features.dtype)
        edited = (1 - mask) * features + mask * changed
        return Edited(edited, logits, where_attention, how_attention, routes, placement, loss)
