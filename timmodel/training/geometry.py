"""The looks that a batch shows, and the vocabulary of looks that the first batches give."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from timmodel.nets.looks import MATCHED_SIDE, SIDE, Crops, Looks, crop
from timmodel.nets.pieces import Pieces
from timmodel.nets.placement import Geometry
from timmodel.ranks import ranks
from timmodel.training.augment import Batch


def changed(batch: Batch) -> Tensor:
    """(B, H, W) bool."""
    return batch["mask"] > 0 if "mask" in batch else batch["source"] != batch["target"]


def true_geometry(looks: Looks, batch: Batch, palette: Tensor | None) -> Geometry:
    def find(image: str, boxes: Tensor, kinds: Tensor) -> Tensor:
        return looks.nearest(crop(_layer(batch, image, palette), boxes, MATCHED_SIDE), kinds)

    named = None  # a label's form is copied, and need not be recognised
    if palette is None:
        named = find("source", batch["boxes"][:, :1], batch["kind"][:, None])[:, 0]
    drawn = find("target", batch["pieces"], batch["piece_kinds"])
    return Geometry(batch["boxes"], named, Pieces(drawn, batch["pieces"]))


def learn_looks(looks: Looks, batches: Iterable[Batch], palette: Tensor | None) -> None:
    """Every rank takes the leader's. Without pieces, the looks stay blank."""
    device, found = looks.patches.device, []
    for whole in batches if ranks().leads else ():
        if (drawing := whole["pieces"][:, 0, 2] > 0).any():
            batch = {name: rows[drawing].to(device) for name, rows in whole.items()}
            crops = crop(_layer(batch, "target", palette), batch["pieces"], SIDE)
            there = batch["pieces"][..., 2] > 0
            found.append([part[there] for part in (*crops, batch["piece_kinds"])])
    if found:
        patches, inside, sizes, kinds = map(torch.cat, zip(*found, strict=True))
        looks.learn(Crops(patches, inside, sizes), kinds)
    looks.load_state_dict(ranks().gathered({k: v.cpu() for k, v in looks.state_dict().items()})[0])


def _layer(batch: Batch, image: str, palette: Tensor | None) -> Tensor:
    """(B, CHANNELS, H, W): what the source or target shows where the two differ."""
    colours = batch[image] if palette is None else F.embedding(batch[image].int(), palette)
    layer = F.pad(colours.movedim(-1, 1).contiguous() / 64 - 2, (0, 0, 0, 0, 1, 0), value=1)
    return layer * changed(batch)[:, None]
