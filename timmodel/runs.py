"""The run folder: what a run is, its weights, and whose folder it is."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from shards.images.pixels import encode_png
from shards.labels import LabelSpace
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path, write_atomically
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, OwnedFolder
from shards.support.settings import Settings, Size, flatten, read_versioned
from shards.support.unrecorded import run_files
from timmodel.config import RunConfig

FORMAT_VERSION = 2
RENAMED_MODULES = {
    "namer": "grounding",
    "chooser": "object_decoder",
    "looks": "prototypes",
    "look_query": "prototype_query",
}
"""Format 1 has the former names in the keys of its weights. Nothing else differs in them."""
RUN = Contents("a run", "config.json", run_files)


class TrainingData(Settings):
    """This describes what a run learnt from, and at which size."""

    RENAMED = (("pieces", "objects"),)

    fingerprint: str
    label_space: LabelSpace | None
    size: Size
    tokens: int
    objects: int = 1
    """One edit draws at most this many objects."""


class RunInfo(Settings):
    """A run keeps this in `config.json`."""

    format_version: int = FORMAT_VERSION
    task: str
    config: RunConfig
    data: TrainingData


Info = TypeVar("Info", bound=RunInfo)


class Run:
    def __init__(self, folder: PathLike, owned: OwnedFolder[LocalFolder] | None = None) -> None:
        """`owned` is the claim on the folder, for the command that trains in it."""
        self.folder, self._owned = local_path(folder), owned
        self.config = self.folder / "config.json"
        self.weights = self.folder / "model.safetensors"
        self.state = self.folder / "state.safetensors"
        self.metrics = self.folder / "metrics.jsonl"
        self.text = self.folder / "text"

    def info(self, kind: type[Info]) -> Info:
        if not self.config.is_file():
            raise InputError(f"{self.folder} is not a run: it has no {self.config.name}.")
        values = read_versioned(self.config.read_bytes(), self.config, FORMAT_VERSION)
        if values.get("task") != (task := kind.model_fields["task"].default):
            raise InputError(f"{self.folder} was trained for {values.get('task')}, not for {task}.")
        return kind.checked(values, self.config)

    @property
    def owned(self) -> OwnedFolder[LocalFolder]:
        return self._owned or OwnedFolder(LocalFolder(self.folder), RUN)

    def start(self, info: RunInfo, files: Mapping[str, bytes]) -> None:
        """Write the config and `files`, and reserve the files that training rewrites."""
        self.owned.reserve([p.name for p in (self.config, self.weights, self.state, self.metrics)])
        write_atomically(self.config, info.model_dump_json(indent=1) + "\n")
        for name, content in files.items():
            self.owned.write(name, content)

    def save_grid(self, step: int, grid: np.ndarray) -> None:
        self.owned.write(f"samples/step-{step:07}.png", encode_png(grid))

    def load_weights(self, model: nn.Module) -> None:
        if not self.weights.exists():
            raise InputError(f"{self.folder} has no checkpoint yet. Let its training run on.")
        fill(model, load_tensors(self.weights)[0], self.weights)


def run_options(config: RunConfig, data_fingerprint: str) -> dict[str, Any]:
    """Return all that must stay the same for a run to be resumed."""
    options = dict(flatten(config.model_dump(mode="json", exclude={"runtime"})))
    used = {key: value for key, value in options.items() if key not in config.UNUSED}
    return used | {"data.fingerprint": data_fingerprint}


def resumable_options(
    owned: OwnedFolder[LocalFolder], kind: type[RunInfo]
) -> dict[str, Any] | None:
    """Return the options of the run in a folder, or None if it has no checkpoint to lose."""
    run = Run(owned.folder.path)
    if not any(path.name in owned.files and path.exists() for path in (run.state, run.weights)):
        return None
    info = run.info(kind)
    if not run.state.exists():
        raise InputError(f"{run.folder} has weights but no {run.state.name}, so it cannot resume.")
    return run_options(info.config, info.data.fingerprint)


def fill(model: nn.Module, weights: dict[str, Tensor], origin: Path) -> None:
    names = (".".join(RENAMED_MODULES.get(x, x) for x in name.split(".")) for name in weights)
    try:
        model.load_state_dict(dict(zip(names, weights.values(), strict=True)))
    except RuntimeError:
        config = origin.with_name("config.json")
        raise InputError(f"{origin} does not fit the network in {config}") from None


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
    write_atomically(path, serialised(tensors, notes))


def serialised(tensors: dict[str, Tensor], notes: dict[str, Any]) -> bytes:
    """Encode safetensors in memory: its writer ignores the umask, and a kill leaves litter."""
    plain = {
        name: t.detach().to("cpu", memory_format=torch.contiguous_format).contiguous()
        for name, t in tensors.items()
    }
    return save(plain, {"notes": json.dumps(notes | {"crc32": _checksum(plain, notes)})})


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    path.open("rb").close()  # safetensors reports any failure to open as "No such file"
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get("notes", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (stated := notes.pop("crc32", None)) is None or stated == _checksum(tensors, notes):
            return tensors, notes
    except (SafetensorError, ValueError):
        pass
    raise InputError(f"{path} is cut short or damaged. Copy it again.")


def _checksum(tensors: dict[str, Tensor], notes: dict[str, Any]) -> int:
    """Compute a CRC, since the format has none and a flipped bit would pass for a weight."""
    crc = zlib.crc32(json.dumps([notes, sorted(tensors)], sort_keys=True).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return crc
