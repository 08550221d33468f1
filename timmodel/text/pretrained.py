"""Fetch a BERT-family text encoder, and keep its description in a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PretrainedConfig
from transformers.initialization import no_init_weights
from transformers.utils import logging

from shards.support.errors import InputError
from shards.support.files import local_path
from timmodel.runs import Run
from timmodel.text.encoder import WordEncoder
from timmodel.text.tokens import padded


@contextmanager
def loading(name: str, what: str, cure: str) -> Iterator[None]:
    """Load a pretrained model quietly, since we leave out some of its layers on purpose."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load {what} {name}: {reason} Without a network, {cure}."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def text_encoder(name: str, layers: int, resumed: Run | None) -> tuple[nn.Module, Tokenizer]:
    """A checkpoint holds the text encoder's weights, so a run that is resumed needs no download."""
    return described_bert(resumed.text) if resumed else fetch_bert(name, layers)


def fetch_bert(name: str, layers: int, weights: bool = True) -> tuple[nn.Module, Tokenizer]:
    if name.startswith(("/", ".", "~")):
        if not (folder := local_path(name)).is_dir():
            raise InputError(f"model.text_encoder: there is no folder {name}")
        name = str(folder)
    with loading(name, "the text encoder", "pass --set model.text_encoder=FOLDER"):
        described = AutoConfig.from_pretrained(name)
        if not all(hasattr(described, key) for key in ("vocab_size", "num_hidden_layers")):
            raise _no_bert(name, described)
        depth = described.num_hidden_layers
        described.num_hidden_layers = min(depth, layers or depth)
        if weights:
            bert = AutoModel.from_pretrained(name, config=described, dtype=torch.float32)
        else:
            bert = _blank(described)
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if not _reads_as_bert(_without_pooler(bert), tokenizer, weights):
        raise _no_bert(name, described)
    return bert, tokenizer


@torch.no_grad()
def _reads_as_bert(bert: nn.Module, tokenizer: Tokenizer, weights: bool) -> bool:
    """Test whether a model puts a token at each end of a text, and ignores masked padding."""
    encoding = tokenizer.encode("a")
    tokens, length = torch.from_numpy(padded([encoding], 0)), len(encoding)
    try:
        encoder = WordEncoder(bert, dropout=0).eval()
        bare, long = (encoder(row).features[:, :length] for row in (tokens[:, :length], tokens))
    except Exception:  # another architecture fails in a way of its own
        return False
    return len(tokenizer.encode("")) == 2 and (not weights or torch.allclose(bare, long, atol=1e-3))


def _no_bert(name: str, described: PretrainedConfig) -> InputError:
    return InputError(
        f"model.text_encoder: {name} is a {described.model_type}, which does not read text as BERT "
        "does. Use a BERT, MiniLM, RoBERTa, DistilBERT or the like."
    )


def bert_files(bert: nn.Module, tokenizer: Tokenizer) -> dict[str, bytes]:
    """Describe the encoder for a run folder, so that a moved run needs no network."""
    described = bert.config.to_json_string()  # type: ignore[union-attr, operator]
    return {
        "text/config.json": described.encode(),
        "text/tokenizer.json": tokenizer.to_str().encode(),
    }


def described_bert(folder: Path) -> tuple[nn.Module, Tokenizer]:
    """Build the encoder that `bert_files` described, without weights and without a download."""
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
