"""What the editor, the renderer and the narrator share: a trained network, ready to apply."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from tokenizers import Tokenizer
from torch import nn

from shards.labels import LabelSpace, kind_of_images
from shards.support.errors import InputError
from shards.support.files import PathLike
from timmodel.devices import autocast, pick_device, pick_precision
from timmodel.runs import Run, TrainingData

Network = TypeVar("Network", bound=nn.Module)


class Parts(NamedTuple):
    """These parts make a model, and come from a run folder or from a training in progress."""

    network: Any
    data: TrainingData
    config: Any = None
    tokenizer: Tokenizer | None = None
    bank: Any = None


class Model(ABC, Generic[Network]):
    NOUN: str

    def __init__(self, run: PathLike | Parts, device: str | None = None) -> None:
        if not isinstance(run, Parts):
            run = self._load(Run(run))
            run.network.to(pick_device(device)).eval()
        self.parts, self.config = run, run.config
        self.network: Network = run.network
        self.label_space, self.size = run.data.label_space, run.data.size
        self.device = next(self.network.parameters()).device
        self.precision = pick_precision(self.device)

    @staticmethod
    @abstractmethod
    def _load(run: Run) -> Parts: ...

    @property
    def tokenizer(self) -> Tokenizer:
        assert self.parts.tokenizer
        return self.parts.tokenizer

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.precision)

    def check_space(self, space: LabelSpace | None, owner: object) -> None:
        if space != self.label_space:
            ours, theirs = map(kind_of_images, (self.label_space, space))
            raise InputError(f"the {self.NOUN} is for {ours}, but {owner} holds {theirs}")
