"""The networks behind the Fréchet distance and the Inception Score.

Scores from different weights differ severalfold, so only the 2015 Inception weights give "FID"
and "IS". Any other score carries its backbone's name.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, file_sha256, local_path
from shards.support.settings import fingerprint
from timmodel.devices import pick_device
from timmodel.metrics.inception import Inception

FID_DIGEST = "6726825d"
"""The SHA-256 of the 2015 weights begins with these digits."""
FID_FILE = f"pt_inception-2015-12-05-{FID_DIGEST}.pth"
DINO = "facebook/dinov2-small"
IMAGENET_INCEPTION = "timm/inception_v3.tv_in1k"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = {"cpu": 8, "cuda": 64}


class Activations(NamedTuple):
    features: np.ndarray
    """`frechet_distance` takes these (N, D) features."""
    logits: np.ndarray
    """`inception_score` takes these (N, classes) logits. DINOv2 has no classes."""


@dataclass(frozen=True)
class Backbone:
    name: str
    weights: str
    """The weights are identified by the start of their SHA-256, or by a name."""
    side: int
    filter: Literal["bilinear", "bicubic"]
    network: Callable[[Tensor], tuple[Tensor, Tensor]]
    """The network maps (B, 3, side, side) pictures in 0..1 to features and logits."""
    device: torch.device

    @property
    def resize(self) -> str:
        return f"{self.side}x{self.side}, {self.filter}"

    def title(self, score: Literal["FID", "IS"] = "FID") -> str:
        """Return the name that a score from this backbone may carry."""
        if self.weights.startswith(FID_DIGEST):
            return score
        return f"{'FD' if score == 'FID' else score} ({self.name})"

    @torch.inference_mode()
    def __call__(self, images: Iterable[np.ndarray]) -> Activations:
        """Compute the activations of any number of (H, W, 3) uint8 images, of any sizes."""
        scaled, outputs = map(self._scaled, images), []
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            while batch := list(islice(scaled, BATCH.get(self.device.type, 8))):
                outputs.append([x.cpu() for x in self.network(torch.cat(batch))])
        if not outputs:
            raise InputError("there are no images to score")
        return Activations(*(torch.cat(parts).numpy() for parts in zip(*outputs, strict=True)))

    def _scaled(self, image: np.ndarray) -> Tensor:
        """Published FIDs scale without antialiasing, and DINOv2 was trained with it."""
        if (image := np.asarray(image)).dtype != np.uint8 or image.shape[2:] != (3,):
            raise InputError(f"a backbone takes (H, W, 3) uint8, not {image.shape} {image.dtype}")
        pixels = torch.tensor(np.ascontiguousarray(image), device=self.device)
        unit = pixels[None].movedim(-1, 1) / 255
        return F.interpolate(unit, self.side, mode=self.filter, antialias=self.filter == "bicubic")


def load_backbone(source: PathLike | None = None, device: str | None = None) -> Backbone:
    """Load an Inception v3 weights file, `timm/inception_v3.tv_in1k`, or a DINOv2 name or folder.

    By default: the 2015 weights if they are where pytorch-fid keeps them, or else DINOv2.
    """
    chosen = pick_device(device)
    if source is None:
        kept = Path(torch.hub.get_dir(), "checkpoints", FID_FILE)
        source = kept if kept.exists() else DINO
        if source == DINO:
            log(f"Using {DINO}. For FID, pass --backbone {FID_FILE}, from pytorch-fid's releases.")
    if (path := local_path(source)).is_file():
        return _inception(path, path.name, chosen)
    if path.suffix in (".pth", ".pt", ".safetensors"):
        raise InputError(f"{path} does not exist. Check the path of the backbone's weights.")
    from timmodel.text.pretrained import loading

    with loading(str(source), "the backbone", "pass --backbone FILE or FOLDER"):
        if source == IMAGENET_INCEPTION:
            from huggingface_hub import hf_hub_download

            file = Path(hf_hub_download(IMAGENET_INCEPTION, "model.safetensors"))
            return _inception(file, IMAGENET_INCEPTION, chosen)
        return _dino(str(path if path.is_dir() else source), chosen)


def _inception(file: Path, name: str, device: torch.device) -> Backbone:
    digest = file_sha256(file)[:16]
    try:
        safe = file.suffix == ".safetensors"
        state = load_file(file) if safe else torch.load(file, "cpu", weights_only=True)
        network = Inception(len(state["fc.weight"]))
        network.load_state_dict({k: v for k, v in state.items() if not k.startswith("AuxLogits")})
    except Exception:  # a wrong file fails in as many ways as there are formats
        raise InputError(
            f"{file} is damaged, or does not hold Inception v3 weights, as {FID_FILE} does"
        ) from None
    network.eval().to(device)
    return Backbone(name, digest, 299, "bilinear", lambda x: network(2 * x - 1), device)


def _dino(source: str, device: torch.device) -> Backbone:
    from transformers import AutoConfig, AutoModel

    if (kind := AutoConfig.from_pretrained(source).model_type) != "dinov2":
        raise InputError(f"{source} is a {kind}. Use {DINO}, {IMAGENET_INCEPTION} or {FID_FILE}.")
    model = AutoModel.from_pretrained(source, dtype=torch.float32).eval().to(device)
    moments = torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION], device=device)
    mean, deviation = moments[..., None, None]

    def network(pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = model(pixel_values=(pictures.clamp(0, 1) - mean) / deviation).pooler_output
        return features.clone(), features[:, :0]

    if not (folder := Path(source)).is_dir():
        return Backbone(source, source, 224, "bicubic", network, device)
    weights = fingerprint(
        [checksum(weight.cpu().numpy().tobytes()) for weight in model.state_dict().values()]
    )
    return Backbone(folder.resolve().name, weights, 224, "bicubic", network, device)
