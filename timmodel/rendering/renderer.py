"""Render label maps with a trained run, or with an official SPADE checkpoint."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from shards.images.id_schemes import check_label_ids
from shards.images.pixels import resize, size_of
from shards.labels import LabelSpace
from shards.sample import check_sizes
from shards.support.errors import InputError
from timmodel.inference import Model, Parts
from timmodel.rendering.blending import blend, check_photo
from timmodel.rendering.config import RenderRunInfo
from timmodel.rendering.network import NOISE_CHANNELS, PhotoGenerator, layout_of
from timmodel.rendering.official import load_official
from timmodel.runs import Run, TrainingData

BATCH_PIXELS = 2**19


class Renderer(Model[PhotoGenerator]):
    """A renderer applies a run or a `latest_net_G.pth`, loaded once, to (H, W) uint8 label ids."""

    NOUN = "renderer"
    label_space: LabelSpace

    @staticmethod
    def _load(run: Run) -> Parts:
        if run.folder.is_file():
            generator, space, size = load_official(run.folder)
            data = TrainingData(fingerprint="", label_space=space, size=size, tokens=0)
        else:
            info = run.info(RenderRunInfo)
            data = info.data
            assert data.label_space
            run.load_weights(generator := PhotoGenerator(info.config.model, len(data.label_space)))
        return Parts(generator.to(memory_format=torch.channels_last), data)  # type: ignore[call-overload]

    def render(
        self, labels: np.ndarray, seed: int = 0, size: tuple[int, int] | None = None
    ) -> np.ndarray:
        """Return a map's (H, W, 3) photo, at `size` or the map's. `seed` varies its texture."""
        photo, size = self.draw([labels], seed)[0], size or size_of(labels)
        check_label_ids(labels, self.label_space, "the map")
        if size[0] > self.size[0]:
            return cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC)
        return resize(photo, size)

    def retouch(
        self, photo: np.ndarray, before: np.ndarray, after: np.ndarray, seed: int = 0
    ) -> np.ndarray:
        """Return `photo`, which shows the map `before`, with what differs in `after` rendered."""
        check_sizes("the edit", before, after)
        check_photo(photo, before)
        return blend(photo, self.render(after, seed, size_of(photo)), before, after)

    def draw(self, maps: Sequence[np.ndarray], seed: int = 0) -> list[np.ndarray]:
        """Render photos at the size that the network learnt, each with noise of its own."""
        for labels in maps:
            if labels.ndim != 2 or labels.dtype != np.uint8 or not labels.size:
                raise InputError(f"a map is (H, W) uint8, not {labels.shape} {labels.dtype}")
            self.label_space.check(labels, "the map")
        random, photos = torch.Generator().manual_seed(seed % 2**63), []
        batch = max(1, BATCH_PIXELS // (self.size[0] * self.size[1]))
        for first in range(0, len(maps), batch):
            scaled = np.stack([resize(labels, self.size) for labels in maps[first : first + batch]])
            photos += list(self._forward(torch.from_numpy(scaled), random).cpu().numpy())
        return photos

    @torch.no_grad()
    def _forward(self, labels: Tensor, random: torch.Generator) -> Tensor:
        generator, noise = self.network.eval(), None
        if generator.config.texture:
            noise = torch.randn(*labels.shape, NOISE_CHANNELS, generator=random).to(self.device)
        with self.autocast():
            photos = generator(layout_of(labels.to(self.device), generator.classes, noise))
        return (photos.movedim(1, -1).float() * 127.5 + 128).byte().contiguous()
