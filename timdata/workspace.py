"""The output folder of a build: whose it is, and which tasks are already done."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from shards.card import CARD, dataset_card
from shards.errors import InputError
from shards.files import PARTIAL, occupied
from shards.locate import STARTED, UNFINISHED
from shards.manifest import MANIFEST, SPLITS, About, Manifest, ShardInfo
from shards.settings import differences
from shards.storage import Damaged
from timdata.folders import Folder
from timdata.tasks import Receipt, Task

_OUR_SHARD = re.compile(rf"(\w+)/(\1-\d{{6,}}\.tar|\.\1-\d{{6,}}\.tar{re.escape(PARTIAL)})")


class Workspace:
    def __init__(self, folder: Folder, about: About) -> None:
        self.folder = folder
        self._options = _options(about)

    def finished(self, overwrite: bool) -> Manifest | None:
        """This very build, if it is here. Refuses a folder that holds anything else."""
        manifest = None
        if (started := self.folder.read(STARTED)) is not None:
            earlier = self._parse_options(started) if not overwrite else {}
        elif (stored := self.folder.read(MANIFEST)) is not None:
            manifest = Manifest.parse(stored, f"{self.folder}/{MANIFEST}")
            earlier = _options(manifest)
        elif others := self._visible():
            raise occupied(self.folder, "files that timdata did not write", others)
        else:
            return None
        if overwrite:
            return None
        if changes := differences(earlier, self._options):
            raise InputError(
                f"{self.folder} holds a build with other options: {'; '.join(changes[:5])}. "
                "Choose another --out, or pass --overwrite."
            )
        return manifest

    def start(self, overwrite: bool) -> None:
        if overwrite:
            self.folder.remove(UNFINISHED, self._receipts())
        self.folder.write(STARTED, json.dumps(self._options))
        if MANIFEST in self.folder.names():
            self.folder.remove("", [MANIFEST])

    def carry_out(self, work: Callable[[Task], Receipt], task: Task) -> Receipt:
        """In the worker, so that a shard counts as done while an earlier one is still running."""
        name = f"{UNFINISHED}/{task.path.rpartition('/')[2]}.json"
        with suppress(ValueError):  # no receipt, or a damaged one
            earlier = Receipt.model_validate_json(self.folder.read(name) or "")
            if not earlier.shard or self.is_intact(earlier.shard):
                return earlier
        if self.folder.read(STARTED) is None:
            raise InputError(
                f"a worker cannot see {self.folder}. "
                "On a cluster, --out must be a URL, or a folder that all nodes share."
            )
        receipt = work(task)
        self.folder.write(name, receipt.model_dump_json())
        return receipt

    def is_intact(self, shard: ShardInfo) -> bool:
        try:
            self.folder.check(shard)
        except (Damaged, FileNotFoundError):
            return False
        return True

    def finish(self, manifest: Manifest) -> None:
        self._keep_only(shard.path for shard in manifest.shards)
        self.folder.write(CARD, dataset_card(manifest))
        self.folder.write(MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        self._forget_progress()

    def abandon(self) -> None:
        """Leave no claim on the folder after a build that gave nothing, unless it holds shards."""
        if not self._visible():
            self._forget_progress()

    def _keep_only(self, shards: Iterable[str]) -> None:
        kept = set(shards)
        for split in SPLITS:
            names = [name for name in self.folder.names(split) if _OUR_SHARD.fullmatch(name)]
            self.folder.remove(split, [name for name in names if name not in kept])
            kept -= set(names)
        if kept:
            raise InputError(f"{self.folder}/{min(kept)} has gone. Run the build again.")

    def _forget_progress(self) -> None:
        """The options go last, so that no receipt outlives the record of what it was for."""
        self.folder.remove(UNFINISHED, self._receipts())
        self.folder.remove(UNFINISHED, [STARTED])

    def _receipts(self) -> list[str]:
        return [name for name in self.folder.names(UNFINISHED) if name != STARTED]

    def _visible(self) -> list[str]:
        return [name for name in self.folder.names() if not name.startswith(".")]

    def _parse_options(self, data: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(data))
        except (ValueError, TypeError):
            raise InputError(f"{self.folder}/{STARTED} is damaged. Pass --overwrite.") from None


def _options(about: About) -> dict[str, object]:
    options = {"source": about.source, **about.recipe, "the input's fingerprint": about.inputs}
    return json.loads(json.dumps(options))
