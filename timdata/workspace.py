"""The output folder of a build: whose it is, and which tasks are already done."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from shards.card import CARD, dataset_card
from shards.errors import InputError
from shards.files import PARTIAL, visible_files, write_atomically
from shards.locate import UNFINISHED
from shards.manifest import MANIFEST, SPLITS, About, Manifest, ShardInfo
from shards.settings import differences
from shards.storage import ShardFile
from timdata.tasks import Receipt, Task


class Workspace:
    def __init__(self, folder: Path, about: About) -> None:
        self.folder = folder
        self._manifest = folder / MANIFEST
        self._progress = folder / UNFINISHED
        self._started = self._progress / "started.json"
        self._options = _options(about)

    def finished(self, overwrite: bool) -> Manifest | None:
        """This very build, if it is here and whole. Refuses a folder that holds anything else."""
        manifest = None
        if self._started.exists():
            earlier = json.loads(self._started.read_bytes())
        elif self._manifest.exists():
            manifest = Manifest.parse(self._manifest.read_bytes(), self._manifest)
            earlier = _options(manifest)
        elif others := visible_files(self.folder):
            raise InputError(
                f"{self.folder} holds files that timdata did not write, such as {others[0].name}. "
                "Choose a new or empty folder for --out."
            )
        else:
            return None
        if overwrite:
            return None
        if changes := differences(earlier, self._options):
            raise InputError(
                f"{self.folder} holds a build with other options: {'; '.join(changes[:5])}. "
                "Choose another --out, or pass --overwrite."
            )
        return manifest if manifest and all(map(self._is_intact, manifest.shards)) else None

    def start(self, overwrite: bool) -> None:
        if overwrite:
            for receipt in self._progress.glob("*.tar.json"):
                receipt.unlink()
        write_atomically(self._started, json.dumps(self._options))
        self._manifest.unlink(missing_ok=True)

    def receipt(self, task: Task) -> Receipt | None:
        """The receipt of an earlier run, if its shard is still as it was written."""
        if not (path := self._receipt_path(task)).exists():
            return None
        receipt = Receipt.model_validate_json(path.read_bytes())
        return receipt if not receipt.shard or self._is_intact(receipt.shard) else None

    def record(self, task: Task, receipt: Receipt) -> None:
        write_atomically(self._receipt_path(task), receipt.model_dump_json())

    def finish(self, manifest: Manifest) -> None:
        self._remove_shards(keep={self.folder / shard.path for shard in manifest.shards})
        write_atomically(self.folder / CARD, dataset_card(manifest))
        write_atomically(self._manifest, manifest.model_dump_json(indent=1) + "\n")
        shutil.rmtree(self._progress)

    def abandon(self) -> None:
        """Leave no claim on the folder after a build that gave nothing, unless it holds shards."""
        if not visible_files(self.folder):
            shutil.rmtree(self._progress)

    def _remove_shards(self, keep: set[Path]) -> None:
        for split in SPLITS:
            name = f"{split}-{'[0-9]' * 6}.tar"
            folder = self.folder / split
            for path in {*folder.glob(name), *folder.glob(f".{name}{PARTIAL}")} - keep:
                path.unlink()
            with suppress(OSError):
                folder.rmdir()

    def _receipt_path(self, task: Task) -> Path:
        return self._progress / f"{Path(task.path).name}.json"

    def _is_intact(self, shard: ShardInfo) -> bool:
        try:
            ShardFile(str(self.folder / shard.path), shard).check()
        except InputError:
            return False
        return True


def _options(about: About) -> dict[str, object]:
    options = {"source": about.source, **about.recipe, "the input's fingerprint": about.inputs}
    return json.loads(json.dumps(options))
