"""The run folder: what a run is, its weights, and whose folder it is."""

import json
import shutil
import zlib
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from shards.errors import InputError
from shards.files import atomic, check_empty, write_atomically
from shards.images import encode_png
from shards.labels import LabelSpace
from shards.settings import Settings, Size, differences, read_versioned
from timmodel.config import Config

FORMAT_VERSION = 1


class Data(Settings):
    """What a run learnt from, and at which size."""

    fingerprint: str
    label_space: LabelSpace | None
    size: Size
    tokens: int
    pieces: int = 1
    """The most that one edit draws."""


class RunInfo(Settings):
    """The content of `config.json`."""

    format_version: int = FORMAT_VERSION
    task: str


class EditRunInfo(RunInfo):
    task: Literal["edits"] = "edits"
    config: Config
    data: Data


Info = TypeVar("Info", bound=RunInfo)


class Run:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.config = self.folder / "config.json"
        self.weights = self.folder / "model.safetensors"
        self.state = self.folder / "state.safetensors"
        self.metrics = self.folder / "metrics.jsonl"
        self.text = self.folder / "text"
        self.samples = self.folder / "samples"
        self.tensorboard = self.folder / "tensorboard"

    def info(self, kind: type[Info]) -> Info:
        values = self._read_config()
        if values.get("task") != (task := kind.model_fields["task"].default):
            raise InputError(f"{self.folder} was trained for {values.get('task')}, not for {task}")
        return kind.checked(values, self.config)

    def resumes(self, info: RunInfo, overwrite: bool) -> bool:
        """Whether this run has a checkpoint here. Refuses a folder that holds anything else."""
        if not self.config.exists():
            check_empty(self.folder, "files that timmodel did not write")
            return False
        self._read_config()
        if overwrite or not (self.state.exists() or self.weights.exists()):
            return False
        if changes := differences(_options(self.info(type(info))), _options(info)):
            raise InputError(
                f"{self.folder} holds a run with other options: {'; '.join(changes[:5])}. "
                "Choose another --out, or pass --overwrite."
            )
        if not self.state.exists():
            raise InputError(
                f"{self.folder} has weights but no {self.state.name}, so it cannot resume. "
                "Choose another --out, or pass --overwrite."
            )
        return True

    def start(self, info: RunInfo) -> None:
        """Remove what an earlier run wrote here, and nothing else."""
        written = [*self.samples.glob("step-*.png"), *self.folder.glob("scores/*.json")]
        for path in self.weights, self.state, self.metrics, *written:
            path.unlink(missing_ok=True)
        shutil.rmtree(self.tensorboard, ignore_errors=True)
        write_atomically(self.config, info.model_dump_json(indent=1) + "\n")

    def save_grid(self, step: int, grid: np.ndarray) -> None:
        write_atomically(self.samples / f"step-{step:07}.png", encode_png(grid))

    def load_weights(self, model: nn.Module) -> None:
        if not self.weights.exists():
            raise InputError(f"{self.folder} has no checkpoint yet. Let its training run on.")
        fill(model, load_tensors(self.weights)[0], self.weights)

    def _read_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise InputError(f"{self.folder} is not a run: it has no {self.config.name}")
        return read_versioned(self.config.read_bytes(), self.config, FORMAT_VERSION)


def _options(info: RunInfo) -> dict[str, Any]:
    values = info.model_dump(mode="json", exclude={"format_version": True, "config": {"runtime"}})
    return values.pop("config") | values


def fill(model: nn.Module, weights: dict[str, Tensor], origin: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        config = origin.with_name("config.json")
        raise InputError(f"{origin} does not fit the network in {config}") from None


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
    plain = {
        name: t.detach().to("cpu", memory_format=torch.contiguous_format)
        for name, t in tensors.items()
    }
    plain = {name: tensor.contiguous() for name, tensor in plain.items()}
    stored = json.dumps(notes | {"crc32": _checksum(plain, notes)})
    with atomic(path) as partial:
        try:
            save_file(plain, partial, {"notes": stored})
        except SafetensorError as error:
            raise InputError(f"cannot write {path}: {error}") from None


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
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
    """The format has none, so a flipped bit would pass for a weight."""
    crc = zlib.crc32(json.dumps([notes, sorted(tensors)], sort_keys=True).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return crc
