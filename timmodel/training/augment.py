"""Changes to a batch of triples, made on the device with no sync."""

import torch
from torch import Tensor

Batch = dict[str, Tensor]


def _choose(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return torch.where(rows.view(-1, *[1] * (first.ndim - 1)), first, second)


def mirror(batch: Batch, share: float) -> Batch:
    """Flip some samples, and give each the one of its two instructions that is then true."""
    tokens, boxes = batch["tokens"], batch["boxes"]
    if not share:
        return batch | {"tokens": tokens[:, 0]}
    flip = torch.rand(len(tokens), device=tokens.device) < share
    images = {
        k: _choose(flip, batch[k].flip(2), batch[k])
        for k in ("source", "target", "mask")
        if k in batch
    }
    return (
        batch
        | images
        | {
            "tokens": _choose(flip, tokens[:, 1], tokens[:, 0]),
            "boxes": _choose(flip, torch.cat([-boxes[..., :1], boxes[..., 1:]], -1), boxes),
        }
    )


def ask_for_absent(batch: Batch, share: float) -> Batch:
    """Give a few label maps a neighbour's instruction about a class that they lack.

    Their target is then their source. A model that never saw this would edit the next best thing.
    """
    source, named = batch["source"], batch["named"].roll(1)
    existed = (named >= 0) & (batch["boxes"][:, 0, 2] > 0).roll(1)
    absent = existed & (source != named.byte()[:, None, None]).flatten(1).all(1)
    swap = absent & (torch.rand(len(source), device=source.device) * absent.float().mean() < share)
    return batch | {
        "tokens": _choose(swap, batch["tokens"].roll(1, 0), batch["tokens"]),
        "target": _choose(swap, source, batch["target"]),
        "boxes": batch["boxes"] * ~swap[:, None, None],
    }
