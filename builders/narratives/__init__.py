"""Tagged narratives, each with the masks of its image: the data of TRECS (Koh et al., 2021).

`sources` finds the narratives and `images` their masks. Traces are read twice: their convex hulls
first give noisy tags, to which `tagging` fits an HMM, and then `scenes` writes the HMM's tags.
"""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

from builders.base import Map, Plan, stable_hash
from builders.holdout import with_val
from builders.narratives.images import Images
from builders.narratives.scenes import NarratedImage, listen, make
from builders.narratives.sources import Line, Sources
from builders.narratives.tagging import RECIPES, Corpus, Recipe
from shards.labels import coco_stuff
from shards.manifest import About, SplitName
from shards.support.errors import InputError
from shards.support.files import checksum
from shards.support.settings import fingerprint

__all__ = ["RECIPES", "Narratives", "Recipe"]


class Narratives:
    def __init__(self, root: Path, coco: Path, recipe: Recipe) -> None:
        # Absolute, since the workers of a cluster start in other folders.
        self._sources, self._images = Sources(root.absolute()), Images(coco.absolute(), recipe.size)
        self._recipe = recipe

    @cached_property
    def about(self) -> About:
        checksums = [checksum(path) for path in self._sources.paths]
        return About(
            source="narratives",
            task="narratives",
            credit="Localized Narratives (Pont-Tuset et al., 2020), COCO-Stuff (Caesar et al., "
            "2018) and COCO (Lin et al., 2014). Released tags: Koh et al., 2021.",
            licence="Annotations: CC BY 4.0. Each photo keeps the licence that it has on Flickr.",
            label_space=coco_stuff(),
            size=self._recipe.size,
            recipe=self._recipe.model_dump(mode="json"),
            inputs=fingerprint([checksums, self._images.checksums()]),
        )

    def plan(self, map: Map) -> Plan[NarratedImage]:
        scenes = self._scenes(self._images.index(map))
        traced = [scene for scene in scenes if scene.masked and scene.recorded]
        corpus, hear = Corpus(), partial(listen, self._images)
        for scene, heard in zip(traced, map(hear, traced, "Following traces"), strict=True):
            for line, (words, noisy, labels) in heard.items():
                corpus.add(words, noisy, labels)
                scene.noisy[line] = noisy.tobytes()
        if not corpus and not any(line.released for scene in scenes for line in scene.lines):
            raise InputError(
                f"no line of {self._sources.paths[0]} is a narrative of an image that has masks "
                "under --coco. Use COCO's narratives, with the masks of the same split."
            )
        hmm = corpus.fit(self._recipe) if corpus else None
        notes = list(self._sources.notes)
        if bare := sum(s.masked and not self._images.has_photo(s.image or 0) for s in scenes):
            notes.append(f"{bare:,} images have masks but no photo, which only scoring needs.")
        return Plan(
            with_val(self._split(scenes), lambda scene: [str(scene.image)]),
            partial(make, self._images, hmm, self._recipe),
            sum(len(scene.lines) or 1 for scene in scenes) / max(1, len(scenes)),
            notes,
        )

    def _scenes(self, masked: set[int]) -> list[NarratedImage]:
        """List the images in a shuffled order, with those that nobody narrated last."""
        lines: dict[int | None, list[Line]] = defaultdict(list)
        for line in self._sources.lines():
            lines[line.image].append(line)
        images = sorted(lines.keys() | masked, key=lambda n: (n not in lines, stable_hash("at", n)))
        return [NarratedImage(image, image in masked, lines.get(image, [])) for image in images]

    def _split(self, scenes: list[NarratedImage]) -> dict[SplitName, list[NarratedImage]]:
        """Assign splits. Official `val` is our `test`, if that leaves narratives to train on."""
        known = (line for scene in scenes if scene.image is not None for line in scene.lines)
        official = len({line.official_val for line in known}) > 1
        splits: dict[SplitName, list[NarratedImage]] = {"train": [], "test": []}
        for scene in scenes:
            if official:
                tested = any(line.official_val for line in scene.lines)
            else:
                tested = stable_hash("test", scene.image) % 1000 < 1000 * self._recipe.test_share
            splits["test" if tested and scene.lines else "train"].append(scene)
        return splits
