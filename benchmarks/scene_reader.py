"""Whether an edited shapes picture shows the right scene, by a classifier that reads its grid.

Jitter moves every solid, so no pixel measure can say this. The reader learns from real training
pictures alone, and its accuracy on the real targets is reported beside each score.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from builders.shapes.grammar import COLOURS, PLACES, SHAPES, SIZES
from shards.masks import NO_BOX
from shards.reader import Split
from shards.sample import Sample
from timmodel.devices import autocast, pick_device, pick_precision

TRAITS = {"shape": SHAPES, "colour": COLOURS, "size": SIZES}
CHOICES = 1 + max(map(len, TRAITS.values()))
PICTURES, STEPS, BATCH = 8000, 2500, 96
SIDE = 40
"""The side, in pixels, of the crop of one grid cell."""
MAX_GRAIN, MAX_STAIN = 6, 16


def scene_of(sample: Sample, key: str = "target_objects") -> np.ndarray:
    """(places, traits): each trait's number from 1, and 0 where the place is empty."""
    scene = np.zeros((len(PLACES), len(TRAITS)), np.int64)
    for solid in sample.meta.extra[key]:
        scene[PLACES.index(solid["place"])] = [1 + v.index(solid[k]) for k, v in TRAITS.items()]
    return scene


def windows(samples: Sequence[Sample]) -> list[tuple[slice, slice]]:
    """For each place, the rows and columns that its solids reach."""
    boxes: list[list] = [[] for _ in PLACES]
    for sample in samples:
        if sample.meta.target_box != NO_BOX:
            place = (scene_of(sample) != scene_of(sample, "source_objects")).any(1).argmax()
            boxes[place].append(sample.meta.target_box)
    corners = [(np.min(found, 0), np.max(found, 0)) for found in boxes]
    return [(slice(low[1], high[3]), slice(low[0], high[2])) for low, high in corners]


def roughened(x: Tensor) -> Tensor:
    """Augment with shifts, blur, stains and noise, so that the reader relies on shape."""
    x = x.roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3))
    blur, grain, stain = torch.rand(3, len(x), 1, 1, 1, device=x.device)
    x = x.lerp(F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), blur)
    patches = F.interpolate(torch.randn_like(x[:, :1, :5, :5]), SIDE, mode="bicubic").sign()
    return x + MAX_STAIN * stain**2 * patches + MAX_GRAIN * grain * torch.randn_like(x)


class SceneReader:
    def __init__(self, train: Split) -> None:
        torch.manual_seed(0)
        self.device = pick_device()
        layers: list[nn.Module] = []
        for inputs, outputs, stride in (3, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 2):
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
        layers += [nn.Flatten(), nn.Linear(SIDE**2, 128), nn.ReLU()]
        self.network = nn.Sequential(*layers, nn.Linear(128, CHOICES * len(TRAITS)))
        self.network.to(self.device, memory_format=torch.channels_last)
        samples = [train[position] for position in train.spaced(PICTURES)]
        self.windows = windows(samples)
        scenes = torch.from_numpy(np.concatenate(list(map(scene_of, samples))))
        self._learn(self._close_ups([sample.target for sample in samples]), scenes.to(self.device))

    @torch.no_grad()
    def read(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """(N, places, traits)."""
        read = [self._logits(x.float()).argmax(1) for x in self._close_ups(pictures).split(512)]
        return torch.cat(read).view(len(pictures), len(PLACES), -1).cpu().numpy()

    def percent_right(self, pictures: Sequence[np.ndarray], scenes: Sequence[np.ndarray]) -> float:
        return 100 * float((self.read(pictures) == np.stack(scenes)).all((1, 2)).mean())

    def _learn(self, close_ups: Tensor, traits: Tensor) -> None:
        optimiser = torch.optim.AdamW(self.network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS)
        difficulty = torch.ones(len(traits), device=self.device)
        for _ in range(STEPS):
            chosen = torch.searchsorted(
                sums := difficulty.cumsum(0), sums[-1] * torch.rand_like(sums[:BATCH])
            )
            logits = self._logits(roughened(close_ups[chosen].float()))
            errors = F.cross_entropy(logits, traits[chosen], reduction="none").sum(1)
            difficulty[chosen] = errors.detach().clamp(0.02, 2)  # half-hidden solids come back
            optimiser.zero_grad()
            errors.mean().backward()
            optimiser.step()
            schedule.step()
        self.network.eval()

    def _close_ups(self, pictures: Sequence[np.ndarray]) -> Tensor:
        crops = [
            cv2.resize(picture[window], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            for picture in pictures
            for window in self.windows
        ]
        return torch.from_numpy(np.stack(crops)).to(self.device).movedim(-1, 1)

    def _logits(self, close_ups: Tensor) -> Tensor:
        """(B, choices, traits)."""
        with autocast(self.device, pick_precision(self.device)):
            return self.network(close_ups / 64 - 2).float().unflatten(1, (CHOICES, -1))
