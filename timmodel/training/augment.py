"""Changes to a batch of triples, made on the device with no sync."""

import torch
from torch import Tensor

from timmodel.nets.layers import centres

Batch = dict[str, Tensor]
IMAGES: tuple[str, ...] = ("source", "target", "mask")
BOXES = ("boxes", "pieces")


def _choose(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return torch.where(rows.view(-1, *[1] * (first.ndim - 1)), first, second)


def _replaced(batch: Batch, rows: Tensor, changes: Batch) -> Batch:
    return batch | {name: _choose(rows, new, batch[name]) for name, new in changes.items()}


def mirror(batch: Batch, share: float) -> Batch:
    """Flip some samples, and give each the one of its two instructions that is then true."""
    plain, mirrored = batch["tokens"].unbind(1)
    batch = batch | {"tokens": plain}
    if not share:
        return batch
    flipped = {name: batch[name].flip(2) for name in IMAGES if name in batch}
    flipped |= {k: torch.cat([-batch[k][..., :1], batch[k][..., 1:]], -1) for k in BOXES}
    flipped |= {"tokens": mirrored, "side": -batch["side"]}
    return _replaced(batch, torch.rand(len(plain), device=plain.device) < share, flipped)


def ask_in_vain(batch: Batch, share: float) -> Batch:
    """Make a few instructions ones that change nothing.

    A model that never saw any would edit the next best thing. A label map gets its neighbour's
    instruction, if it lacks the class named, or lacks it on the side named. An RGB picture is
    swapped for its target, if that would come through the edit unchanged.
    """
    source = batch["source"]
    if "mask" in batch:
        possible = batch["idempotent"]
        changes = {"source": batch["target"], "mask": torch.zeros_like(batch["mask"])}
    else:
        named, side = batch["named"].roll(1), batch["side"].roll(1)
        columns = (source == named.byte()[:, None, None]).any(1)
        searched = side[:, None] * centres(source.shape[2], source.device) >= 0
        possible = (named >= 0) & ~(columns & searched).any(1)
        changes = {"tokens": batch["tokens"].roll(1, 0), "target": source}
    luck = torch.rand(len(source), device=source.device) * possible.float().mean()
    changes |= {name: torch.zeros_like(batch[name]) for name in BOXES}
    return _replaced(batch, possible & (luck < share), changes)
