"""Know the files of builds and runs from the first release, which kept no record of them."""

import json
from contextlib import suppress
from typing import Any

from shards.manifest import MANIFEST, STARTED, UNFINISHED, Manifest, ShardInfo
from shards.support.errors import InputError
from shards.support.files import checksum
from shards.support.folders import Folder
from shards.support.ownership import Files
from shards.support.settings import fingerprint
from shards.writer import CARD, dataset_card

_RUN_FILES = ("config.json", "model.safetensors", "state.safetensors", "metrics.jsonl")
_TEXT_FILES = ("text/config.json", "text/tokenizer.json")
_TASK_FILES = {"edits": _TEXT_FILES, "photos": (), "narratives": (*_TEXT_FILES, "bank.safetensors")}
_DAMAGED = (InputError, ValueError, KeyError, TypeError, RecursionError)


def build_files(folder: Folder) -> Files:
    """List what the manifest names, and what the receipts of an unfinished build name."""
    files: Files = {}
    if folder.exists(STARTED):
        files[STARTED] = None
        for name in (f"{UNFINISHED}/{name}" for name in (folder / UNFINISHED).names()):
            with suppress(*_DAMAGED):
                shard = _json(folder, name)["shard"]
                files |= dict.fromkeys([name, ShardInfo.checked(shard).path] if shard else [name])
    with suppress(*_DAMAGED):
        manifest = Manifest.checked(_json(folder, MANIFEST))
        files |= dict.fromkeys([MANIFEST, *(shard.path for shard in manifest.shards)])
        files[CARD] = checksum(dataset_card(manifest).encode())
    return files


def run_files(folder: Folder) -> Files:
    """List what the config implies, the grids of logged steps, and the scores that `eval` kept.

    TensorBoard's event files are named nowhere, so they stay. It hides what a restart supersedes.
    """
    if (own := _task_files(folder)) is None:
        return {}
    names = [*_RUN_FILES, *own]
    for line in (folder.read("metrics.jsonl") or b"").splitlines():
        with suppress(*_DAMAGED):
            names.append(f"samples/step-{int(json.loads(line)['step']):07}.png")
    for name in (folder / "scores").names():
        with suppress(*_DAMAGED):
            if name == scores_name(_json(folder, f"scores/{name}")["protocol"]):
                names.append(f"scores/{name}")
    return dict.fromkeys(name for name in names if folder.exists(name))


def scores_name(protocol: dict[str, Any]) -> str:
    """Name the file in which a run keeps its scores under one protocol."""
    return f"{protocol['split']}-{fingerprint(protocol)[:8]}.json"


def _task_files(folder: Folder) -> tuple[str, ...] | None:
    """List the files that a run's task adds, or return None if this is no run."""
    with suppress(*_DAMAGED):
        config = _json(folder, "config.json")
        if config["format_version"] and config["config"]["preset"] and config["data"]["size"]:
            return _TASK_FILES[config["task"]]
    if not folder.exists("state.safetensors"):
        return None
    from safetensors import SafetensorError, safe_open

    state = f"{folder}/state.safetensors"  # where the config is damaged, the checkpoint tells
    with suppress(SafetensorError, *_DAMAGED), safe_open(state, "np") as file:
        if {"position", "crc32"} <= json.loads(file.metadata()["notes"]).keys():
            return _TASK_FILES["narratives"]
    return None


def _json(folder: Folder, name: str) -> Any:
    return json.loads(folder.read(name) or b"")
