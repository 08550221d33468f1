"""The output folder of a build: what it holds, and which jobs are already done."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from shards.manifest import MANIFEST, STARTED, UNFINISHED, About, Manifest, ShardInfo
from shards.shard_file import Damaged
from shards.support.errors import InputError
from shards.support.ownership import Contents, Options, OwnedFolder
from shards.support.unrecorded import build_files
from shards.writer import CARD, dataset_card
from timdata.build.jobs import Receipt, ShardJob
from timdata.build.stores import Store

BUILD = Contents("a build", MANIFEST, build_files)

Workspace = OwnedFolder[Store]


def options_of(about: About) -> Options:
    """Return all that decides whether a folder holds this very build."""
    options = {"source": about.source, **about.recipe, "the input's fingerprint": about.inputs}
    return json.loads(json.dumps(options))


def stored_options(workspace: Workspace) -> Options | None:
    if (started := workspace.folder.read(STARTED)) is not None:
        with suppress(ValueError, TypeError):
            return dict(json.loads(started))
        raise InputError(f"{workspace}/{STARTED} is damaged.")
    if manifest := stored_manifest(workspace.folder):
        return options_of(manifest)
    if any(map(workspace.folder.exists, workspace.files)):
        raise InputError(f"the build in {workspace} has lost its {MANIFEST}.")
    return None


def stored_manifest(store: Store) -> Manifest | None:
    if store.exists(STARTED) or (stored := store.read(MANIFEST)) is None:
        return None
    return Manifest.parse(stored, f"{store}/{MANIFEST}")


def start(workspace: Workspace, options: Options, jobs: Sequence[ShardJob]) -> None:
    names = (name for job in jobs for name in (job.path, _receipt_name(job)))
    workspace.reserve([STARTED, MANIFEST, *names])
    workspace.folder.write(STARTED, json.dumps(options))


def carry_out(store: Store, work: Callable[[ShardJob], Receipt], job: ShardJob) -> Receipt:
    """Do a job unless it is done. The worker files the receipt, so no slow job delays it."""
    with suppress(ValueError):  # no receipt, or a damaged one
        earlier = Receipt.model_validate_json(store.read(_receipt_name(job)) or "")
        if not earlier.shard or is_intact(store, earlier.shard):
            return earlier
    if not store.exists(STARTED):
        raise InputError(
            f"a worker cannot see {store}. "
            "On a cluster, --out must be a URL, or a folder that all nodes share."
        )
    receipt = work(job)
    store.write(_receipt_name(job), receipt.model_dump_json())
    return receipt


def is_intact(store: Store, shard: ShardInfo) -> bool:
    try:
        store.check(shard)
    except (Damaged, FileNotFoundError):
        return False
    return True


def finish(workspace: Workspace, manifest: Manifest) -> None:
    """Write the manifest, and remove the receipts before the options that they were made with."""
    store, shards = workspace.folder, [shard.path for shard in manifest.shards]
    present = {f"{split}/{name}" for split in manifest.splits for name in (store / split).names()}
    if gone := set(shards) - present:
        raise InputError(f"{store}/{min(gone)} has gone. Run the build again.")
    workspace.write(CARD, dataset_card(manifest))
    store.write(MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    workspace.keep_only([*shards, CARD, MANIFEST, STARTED])


def close(workspace: Workspace) -> None:
    """Remove the last sign that the build is unfinished."""
    if STARTED in workspace.files:
        workspace.keep_only(workspace.files.keys() - {STARTED})


def _receipt_name(job: ShardJob) -> str:
    return f"{UNFINISHED}/{job.path.rpartition('/')[2]}.json"
