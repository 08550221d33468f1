"""Whether an edited shapes picture shows the right scene, by a classifier that reads its grid.

Jitter moves every solid, so no pixel measure can say this. The reader learns from real training
pictures alone, and its accuracy on the real targets is reported beside each score.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from builders.shapes.grammar import COLOURS, PLACES, SHAPES, SIZES
from shards.reader import Split
from shards.sample import Sample
from timmodel.devices import pick_device

TRAITS = {"shape": SHAPES, "colour": COLOURS, "size": SIZES}
CHOICES = 1 + max(map(len, TRAITS.values()))
PICTURES, STEPS, BATCH = 8000, 2500, 64
MAX_GRAIN = 6


def scene_of(sample: Sample) -> np.ndarray:
    """(places, traits): each trait's number from 1, and 0 where the place is empty."""
    scene = np.zeros((len(PLACES), len(TRAITS)), np.int64)
    for solid in sample.meta.extra["target_objects"]:
        scene[PLACES.index(solid["place"])] = [1 + v.index(solid[k]) for k, v in TRAITS.items()]
    return scene


def roughened(pictures: Tensor) -> Tensor:
    """Shifted, softened and grainy, so that the reader goes by form and not by finish."""
    x = pictures.roll(torch.randint(-2, 3, (2,)).tolist(), (1, 2)).movedim(-1, 1).float()
    blur, grain = torch.rand(2, len(x), 1, 1, 1, device=x.device)
    x = x.lerp(F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), blur)
    return (x + MAX_GRAIN * grain * torch.randn_like(x)).movedim(1, -1)


class SceneReader:
    def __init__(self, train: Split) -> None:
        torch.manual_seed(0)
        self.device = pick_device()
        layers: list[nn.Module] = []
        for inputs, outputs, stride in (
            (3, 32, 2),
            (32, 64, 2),
            (64, 64, 1),
            (64, 96, 2),
            (96, 96, 2),
        ):
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
        head = nn.Conv2d(96, len(TRAITS) * CHOICES + len(PLACES), 3, padding=1)
        self.cells = nn.Sequential(*layers, head).to(self.device)
        samples = [train[int(n)] for n in np.linspace(0, len(train) - 1, PICTURES)]
        pictures = torch.from_numpy(np.stack([s.target for s in samples])).to(self.device)
        scenes = torch.from_numpy(np.stack(list(map(scene_of, samples)))).to(self.device)
        self.where = torch.zeros(len(PLACES), *self.cells(self._input(pictures[:2])).shape[2:])
        self.where = self.where.to(self.device).requires_grad_()
        groups = [{"params": self.cells.parameters()}, {"params": [self.where]}]
        optimiser = torch.optim.AdamW(groups)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [4e-3, 0.1], total_steps=STEPS)
        for _ in range(STEPS):
            chosen = torch.randint(PICTURES, (BATCH,), device=self.device)
            optimiser.zero_grad()
            seen = roughened(pictures[chosen])
            F.cross_entropy(self._logits(seen), scenes[chosen], label_smoothing=0.05).backward()
            optimiser.step()
            schedule.step()
        self.cells.eval()

    @torch.no_grad()
    def percent_right(self, pictures: Sequence[np.ndarray], scenes: Sequence[np.ndarray]) -> float:
        batches = torch.from_numpy(np.stack(pictures)).split(256)
        read = torch.cat([self._logits(batch.to(self.device)).argmax(1) for batch in batches])
        return 100 * float((read.cpu().numpy() == np.stack(scenes)).all((1, 2)).mean())

    def _logits(self, pictures: Tensor) -> Tensor:
        """(B, choices, places, traits). Each place learns which cells to look at."""
        traits, looks = self.cells(self._input(pictures)).split(
            [len(TRAITS) * CHOICES, len(PLACES)], 1
        )
        weights = (looks + self.where).flatten(2).softmax(2)
        return (traits.flatten(2) @ weights.mT).unflatten(1, (CHOICES, -1)).mT

    @staticmethod
    def _input(pictures: Tensor) -> Tensor:
        return pictures.movedim(-1, 1) / 64 - 2
