"""Choose the embedding for retrieval, and train the paper's autoencoder once for each dataset."""

from contextlib import nullcontext
from pathlib import Path

from filelock import FileLock

import timmodel
from shards.images.pixels import size_of
from shards.reader import ShardSet
from shards.remote.cache import cache_folder
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from shards.support.settings import fingerprint
from timmodel.editing.config import preset_config
from timmodel.editing.scoring.methods import load_editor, weights_fingerprint
from timmodel.editing.scoring.targets import ScoredSplit
from timmodel.metrics.embeddings import POOL, Embedding, feature_embedding, pixel_embedding
from timmodel.ranks import ranks
from timmodel.scoring.evaluation import is_run

AUTOENCODER = {"model.method": "autoencoder"}


def choose_embedding(
    choice: PathLike, scored: ScoredSplit, device: str | None
) -> tuple[str, Embedding]:
    """Return the protocol's name and the embedding for `pixels`, `autoencoder` or such a run."""
    if choice == "pixels":
        classes = len(scored.space) if scored.space else None
        return f"{POOL}x{POOL}-pooled pixels", pixel_embedding(size_of(scored.example), classes)
    cached = choice == "autoencoder"
    run = _cached_autoencoder(scored.shards, device) if cached else local_path(choice)
    if not is_run(run):
        raise InputError(
            f"--embedding is pixels, autoencoder or an autoencoder's run, not {choice}"
        )
    editor = load_editor(run, scored, device)
    if editor.config.model.method != "autoencoder":
        raise InputError(
            f"{run} is an editor, and would favour its own edits. Train the embedding with "
            "--preset paper --set model.method=autoencoder."
        )
    name = f"autoencoder {weights_fingerprint(run)}"
    return name, feature_embedding(editor.embed, scored.example)


def _cached_autoencoder(shards: ShardSet, device: str | None) -> Path:
    files = shards.split("train").files
    data = sorted(file.sha256 for file in files)
    recipe = preset_config("paper", AUTOENCODER).model_dump(mode="json", exclude={"runtime"})
    run = cache_folder() / "autoencoders" / fingerprint([data, recipe])
    run.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(run.with_suffix(".lock")) if ranks().leads else nullcontext():
        if not run.exists():
            log(f"Training the paper's autoencoder for these shards, once, in {run}")
            log("It wants a GPU. For a shorter one, train it yourself and pass --embedding RUN.")
        timmodel.train(
            shards, run, preset="paper", settings=AUTOENCODER | {"runtime.device": device}
        )
    return run
