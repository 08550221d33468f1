"""The tagger and the dual encoder, over one BERT."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn

from shards.labels import UNLABELLED
from timmodel.text.encoder import WordEncoder, Words
from timmodel.text.tokens import PADDING

ROWS_AT_ONCE = 8


class NarrationNetwork(nn.Module):
    def __init__(self, bert: nn.Module, width: int, photo_width: int) -> None:
        super().__init__()
        self.words = WordEncoder(bert, dropout=0)
        # "other" and "background" are suppressed by having no output at all.
        self.tagger = nn.Linear(self.words.width, UNLABELLED)
        self.dual = DualEncoder(self.words.width, width, photo_width)

    def read(self, tokens: Tensor) -> Words:
        """Encode (B, L) tokens. A CPU takes rows of like length together, to skip their padding."""
        if tokens.is_cuda or torch.compiler.is_compiling():
            return self.words(tokens)
        lengths, order = (tokens != PADDING).sum(1).sort()
        features, present = [], []
        groups = zip(order.split(ROWS_AT_ONCE), lengths.split(ROWS_AT_ONCE), strict=True)
        for rows, length in groups:
            kept = min(tokens.shape[1], -(-int(length[-1]) // 8) * 8)  # few shapes, few kernels
            words, missing = self.words(tokens[rows, :kept]), tokens.shape[1] - kept
            features.append(F.pad(words.features, (0, 0, 0, missing)))
            present.append(F.pad(words.present, (0, missing)))
        back = order.argsort()
        return Words(torch.cat(features)[back], torch.cat(present)[back])


class DualEncoder(nn.Module):
    """Both towers give (B, width) unit vectors."""

    def __init__(self, word_width: int, width: int, photo_width: int) -> None:
        super().__init__()
        self.each_word = nn.Sequential(nn.Linear(word_width, 512), nn.GELU())
        self.all_words = nn.Linear(512, width)
        self.image_head = nn.Linear(UNLABELLED + photo_width, width, bias=False)

    def text(self, words: Words) -> Tensor:
        weights = words.present[..., None]
        pooled = (self.each_word(words.features) * weights).sum(1) / weights.sum(1).clamp(min=1)
        return F.normalize(self.all_words(pooled).float())

    def image(self, descriptors: Tensor) -> Tensor:
        """Embed images from each class's share of the area followed by the photo's features."""
        areas, photo = descriptors.float().tensor_split([UNLABELLED], 1)
        features = torch.cat([areas.sqrt(), F.normalize(photo)], 1)
        return F.normalize(self.image_head(features).float())


def encode_words(tokenizer: Tokenizer, words: Sequence[str]) -> tuple[Encoding, np.ndarray]:
    """Return the tokens, and the index of each word's first token, which carries its tag."""
    encoding = tokenizer.encode(list(words), is_pretokenized=True)
    return encoding, 1 + np.array(encoding.word_ids[1:-1]).searchsorted(np.arange(len(words)))
