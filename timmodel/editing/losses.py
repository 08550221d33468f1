"""What every editing objective shares: augmentation, true geometry and learning prototypes."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timmodel.editing.batches import add_no_ops, mirror
from timmodel.editing.config import EditConfig
from timmodel.editing.interface import Edited
from timmodel.editing.network import EditNetwork
from timmodel.editing.operator.how import route_imbalance
from timmodel.editing.painter.objects import DrawnObjects
from timmodel.editing.painter.placement import Geometry
from timmodel.editing.painter.prototypes import MATCHED_SIDE, SIDE, Crops, Prototypes, crop
from timmodel.ranks import ranks
from timmodel.text.encoder import Words, trimmed
from timmodel.training.objective import Batch, Losses, Objective


def change_mask(batch: Batch) -> Tensor:
    """Return the (B, H, W) bool mask of the pixels that the edit changes."""
    return batch["mask"] > 0 if "mask" in batch else batch["source"] != batch["target"]


def true_geometry(prototypes: Prototypes, batch: Batch, palette: Tensor | None) -> Geometry:
    def find(image: str, boxes: Tensor, kinds: Tensor) -> Tensor:
        return prototypes.nearest(crop(_layer(batch, image, palette), boxes, MATCHED_SIDE), kinds)

    named = None  # a label's form is copied, and need not be recognised
    if palette is None:
        named = find("source", batch["boxes"][:, :1], batch["kind"][:, None])[:, 0]
    drawn = find("target", batch["objects"], batch["object_kinds"])
    return Geometry(batch["boxes"], named, DrawnObjects(drawn, batch["objects"]))


def learn_prototypes(
    prototypes: Prototypes, batches: Iterable[Batch], palette: Tensor | None
) -> None:
    """Cluster the drawn objects on rank 0, for all ranks. With none, the prototypes stay blank."""
    device, found = prototypes.patches.device, []
    for whole in batches if ranks().leads else ():
        if (drawing := whole["objects"][:, 0, 2] > 0).any():
            batch = {name: rows[drawing].to(device) for name, rows in whole.items()}
            crops = crop(_layer(batch, "target", palette), batch["objects"], SIDE)
            present = batch["objects"][..., 2] > 0
            found.append([part[present] for part in (*crops, batch["object_kinds"])])
    if found:
        patches, inside, sizes, kinds = map(torch.cat, zip(*found, strict=True))
        prototypes.learn(Crops(patches, inside, sizes), kinds)
    state = {name: buffer.cpu() for name, buffer in prototypes.state_dict().items()}
    prototypes.load_state_dict(ranks().gathered(state)[0])


def _layer(batch: Batch, image: str, palette: Tensor | None) -> Tensor:
    """Return the source or target where the two differ, as a (B, CHANNELS, H, W) layer."""
    colours = batch[image] if palette is None else F.embedding(batch[image].int(), palette)
    layer = F.pad(colours.movedim(-1, 1).contiguous() / 64 - 2, (0, 0, 0, 0, 1, 0), value=1)
    return layer * change_mask(batch)[:, None]


class EditObjective(Objective):
    """The objectives of both backbones extend this one."""

    def __init__(self, network: EditNetwork, config: EditConfig, mirrorable: bool) -> None:
        super().__init__()
        self.network, self.weights, self.options = network, config.loss, config.train
        self.mirror_share, self.compiled = 0.5 if mirrorable else 0, config.runtime.compile
        self.prototypes = next(
            (part for part in network.modules() if isinstance(part, Prototypes)), None
        )

    def preview(self, batches: Iterable[Batch]) -> None:
        if self.prototypes is not None:
            mirrored = (mirror(batch, self.mirror_share) for batch in batches)
            learn_prototypes(self.prototypes, mirrored, self.network.palette)

    def prepare(self, batch: Batch) -> tuple[Batch, Words, Geometry | None]:
        batch = mirror(batch, self.mirror_share)
        if self.options.absent_share:
            batch = add_no_ops(batch, self.options.absent_share)
        geometry, tokens = None, batch["tokens"]
        if self.prototypes is not None:
            geometry = true_geometry(self.prototypes, batch, self.network.palette)
        if tokens.is_cpu and not self.compiled:
            tokens = trimmed(tokens)
        return batch, self.network.text(tokens), geometry

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        network = self.network
        yield network.method, 1
        yield network.decoder, 1
        yield network.text, self.options.text_rate
        if not self.options.autoencoder_epochs:
            yield network.encoder, 1

    def method_losses(self, edited: Edited) -> Losses:
        losses = {}
        if edited.routes is not None:
            losses["diversity"] = self.weights.diversity * route_imbalance(edited.routes)
        if edited.placement_loss is not None:
            losses["placement"] = self.weights.placement * edited.placement_loss
        if edited.penalty is not None:
            losses["penalty"] = edited.penalty
        return losses
