"""Fetch a BERT-family text encoder, and keep its description in a run folder."""

from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PretrainedConfig
from transformers.initialization import no_init_weights
from transformers.utils import logging

from shards.errors import InputError
from shards.files import write_atomically
from timmodel.config import ModelConfig


def fetch_bert(config: ModelConfig, weights: bool = True) -> tuple[nn.Module, Tokenizer]:
    logging.set_verbosity_error()  # it lists the layers and heads that we leave out on purpose
    logging.disable_progress_bar()
    name = config.text_encoder
    if name.startswith(("/", ".")) and not Path(name).is_dir():
        raise InputError(f"model.text_encoder: there is no folder {name}")
    try:
        described = AutoConfig.from_pretrained(name)
        depth = described.num_hidden_layers
        described.num_hidden_layers = min(depth, config.text_layers or depth)
        if weights:
            bert = AutoModel.from_pretrained(name, config=described, dtype=torch.float32)
        else:
            bert = _blank(described)
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the text encoder {name}: {str(error).splitlines()[0]} "
            "Without a network, pass --set model.text_encoder=FOLDER."
        ) from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return _without_pooler(bert), tokenizer


def describe_bert(bert: nn.Module, tokenizer: Tokenizer, folder: Path) -> None:
    write_atomically(folder / "config.json", bert.config.to_json_string())  # type: ignore[union-attr, operator]
    write_atomically(folder / "tokenizer.json", tokenizer.to_str())


def described_bert(folder: Path) -> tuple[nn.Module, Tokenizer]:
    """The encoder that `describe_bert` saved, its weights still to be loaded. Needs no network."""
    try:
        tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        return _without_pooler(_blank(AutoConfig.from_pretrained(folder))), tokenizer
    except (OSError, ValueError):
        raise InputError(f"{folder} is missing or damaged. Copy the whole run again.") from None


def _blank(described: PretrainedConfig) -> nn.Module:
    with no_init_weights():
        return AutoModel.from_config(described, dtype=torch.float32)


def _without_pooler(bert: nn.Module) -> nn.Module:
    bert.pooler = None  # type: ignore[assignment]
    return bert
