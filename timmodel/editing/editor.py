"""Apply instructions with a trained run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from numpy.random import default_rng
from tokenizers import Encoding
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from shards.images.id_schemes import check_label_ids
from shards.images.pixels import resize, size_of
from shards.instructions import check_instruction
from shards.support.errors import InputError
from shards.support.files import PathLike
from timmodel.devices import Graphed
from timmodel.editing.config import EditRunInfo, ModelConfig
from timmodel.editing.interface import AuxInputs, Edited
from timmodel.editing.network import EditNetwork
from timmodel.editing.painter.encoder import PATCH
from timmodel.inference import Model, Parts
from timmodel.runs import Run, TrainingData
from timmodel.text.pretrained import described_bert
from timmodel.text.tokens import padded, tokenise, unreadable_words

BATCH = 32
BATCH_PIXELS = 2**22
"""A batch holds at most this many pixels, so large images go fewer at a time."""
CPU_PIXELS = 2**17
"""Composing more pixels than this at once leaves a CPU's cache, and is several times slower."""
LONG_TOKENS = 128
"""Longer instructions go in batches of their own, so that they do not widen the others."""
MAX_GRAPHS = 6

Forward = Callable[[dict[str, Tensor]], dict[str, Tensor]]


@dataclass(frozen=True, eq=False)
class Edit:
    """An edit holds the edited image and the model's attention. What a method lacks is None."""

    image: np.ndarray
    """The edited image has the input's size and kind."""
    changed: bool
    words: list[str]
    mask: np.ndarray | None = None
    """The mask of equation 5 is (h, w), in 0..1."""
    where_attention: np.ndarray | None = None
    how_attention: np.ndarray | None = None
    routes: np.ndarray | None = None
    """The routing probability of each block is given as (layers, blocks)."""


def gumbel_noise(config: ModelConfig, data: TrainingData, seed: int | None = None) -> np.ndarray:
    """Draw Gumbel noise for each prototype and each cell of either backbone's map, or zeros."""
    shape = data.objects, config.prototypes + data.size[0] * data.size[1] // PATCH**2
    noise = np.zeros(shape) if seed is None else default_rng(abs(seed)).gumbel(size=shape)
    return noise.astype(np.float32)


class Editor(Model[EditNetwork]):
    """An editor applies a run, loaded once, to uint8 arrays: (H, W) label ids or (H, W, 3) RGB."""

    NOUN = "editor"

    def __init__(self, run: PathLike | Parts, device: str | None = None) -> None:
        super().__init__(run, device)
        self._graphs: dict[tuple[int, ...], Forward] | None = None
        if not isinstance(run, Parts):  # so the weights will not change
            self._graphs = {} if self.device.type == "cuda" else None
            for layer in self.network.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):  # once, not by autocast at every call
                    for weight in layer.parameters(recurse=False):
                        weight.data = weight.data.to(self.precision)

    @staticmethod
    def _load(run: Run) -> Parts:
        info, (bert, tokenizer) = run.info(EditRunInfo), described_bert(run.text)
        run.load_weights(network := EditNetwork(info.config.model, info.data.label_space, bert))
        return Parts(network, info.data, info.config, tokenizer)

    def apply(
        self, images: Sequence[np.ndarray], instructions: Sequence[str], seed: int | None = None
    ) -> list[Edit]:
        """Edit each image. An added object gets its likeliest prototype, unless a seed samples."""
        if isinstance(instructions, str) or len(images) != len(instructions):
            raise InputError("give a list of images, and a list of as many instructions")
        images = [np.asarray(image) for image in images]
        for image, text in zip(images, instructions, strict=True):
            self._check(image, text)
        return self.predict(images, instructions, seed)

    def predict(
        self, images: Sequence[np.ndarray], instructions: Sequence[str], seed: int | None = None
    ) -> list[Edit]:
        """Edit samples of shards, which are scored whatever they hold, and so are not checked."""
        encodings = [tokenise(self.tokenizer, text) for text in instructions]
        by_shape = defaultdict(list)
        for number, (image, encoding) in enumerate(zip(images, encodings, strict=True)):
            by_shape[len(encoding) // LONG_TOKENS, *image.shape].append(number)
        edits: dict[int, Edit] = {}
        for (long, height, width, *_), numbers in by_shape.items():
            step = max(1, min(BATCH // (1 + long), BATCH_PIXELS // (height * width)))
            for first in range(0, len(numbers), step):
                chosen = numbers[first : first + step]
                batch = [images[n] for n in chosen], [encodings[n] for n in chosen]
                edits.update(zip(chosen, self._apply(*batch, seed), strict=True))
        return [edits[number] for number in range(len(images))]

    @torch.no_grad()
    def embed(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return the encoder's (N, C, h, w) features."""
        batch = torch.from_numpy(np.stack([resize(image, self.size) for image in images]))
        with self.autocast():
            return self.network.encoder(batch.to(self.device)).features.float().cpu().numpy()

    def _check(self, image: np.ndarray, instruction: str) -> None:
        check_instruction(instruction, "the instruction")
        if unknown := unreadable_words(tokenise(self.tokenizer, instruction), instruction):
            raise InputError(
                f"this run's text encoder cannot read {', '.join(map(repr, unknown[:5]))}. "
                "Write in the language that the run was trained on."
            )
        shape = "(H, W)" if self.label_space else "(H, W, 3)"
        fits = image.ndim == 2 if self.label_space else image.shape[2:] == (3,)
        if image.dtype != np.uint8 or not fits or not image.size:
            raise InputError(
                f"this run edits {shape} uint8 arrays, not {image.shape} {image.dtype}"
            )
        if self.label_space:
            check_label_ids(image, self.label_space, "the image")

    @torch.no_grad()
    def _apply(
        self, images: list[np.ndarray], encodings: list[Encoding], seed: int | None
    ) -> Iterator[Edit]:
        if self.network.training:
            self.network.eval()
        arrays = {
            "source": np.stack([resize(image, self.size) for image in images]),
            "tokens": padded(encodings, self.parts.data.tokens),
            "noise": gumbel_noise(self.config.model, self.parts.data, seed),
        }
        if size_of(images[0]) != self.size:
            arrays["original"] = np.stack(images)
        forward = self._runner((*arrays["tokens"].shape, *images[0].shape))
        tensors = forward({name: torch.from_numpy(array) for name, array in arrays.items()})
        outputs = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        for number, (image, encoding) in enumerate(zip(images, encodings, strict=True)):
            found = {name: rows[number] for name, rows in outputs.items()}
            for name in found.keys() & {"where_attention", "how_attention"}:
                found[name] = found[name][1 : len(encoding) - 1]
            changed = not np.array_equal(found["image"], image)
            yield Edit(changed=changed, words=encoding.tokens[1:-1], **found)

    def _runner(self, shape: tuple[int, ...]) -> Forward:
        """Return the forward pass, which on a GPU replays a recurring batch shape as a graph."""
        if self._graphs is None:
            return self._forward
        if shape not in self._graphs and len(self._graphs) < MAX_GRAPHS:
            self._graphs[shape] = Graphed(self._forward, self.device)
        return self._graphs.get(shape, self._forward)

    def _forward(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Compute the fields of an `Edit` that come from the network."""
        network, inputs = self.network, {name: x.to(self.device) for name, x in inputs.items()}
        source = inputs["source"]
        with self.autocast():
            words = network.text(inputs["tokens"])
            drawn, edited = network(source, words, AuxInputs(noise=inputs["noise"]))
        outputs = {
            "image": self._compose(drawn, edited, inputs.get("original", source)),
            "mask": None if edited.mask_logits is None else edited.mask_logits[:, 0].sigmoid(),
            "where_attention": edited.where_attention,
            "how_attention": edited.how_attention,
            "routes": edited.routes,
        }
        return {name: output for name, output in outputs.items() if output is not None}

    def _compose(self, drawn: Any, edited: Edited, sources: Tensor) -> Tensor:
        count = len(sources)
        step = count if sources.is_cuda else max(1, CPU_PIXELS // sources.shape[1:3].numel())
        whole = drawn, Edited(edited.features, placement=edited.placement), sources
        parts = (
            tree_map_only(Tensor, itemgetter(slice(first, first + step)), whole)
            for first in range(0, count, step)
        )
        return torch.cat([self.network.decoder.compose(*part) for part in parts])
