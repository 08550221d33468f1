import pytest

import timdata
import timmodel

SMALL_PAPER = {
    "model.channels": 32,
    "model.text_width": 32,
    "train.batch": 4,
    "train.autoencoder_batch": 4,
}


@pytest.fixture(scope="session")
def street_edits(streets, tmp_path_factory):
    out = tmp_path_factory.mktemp("street-edits")
    timdata.build_cityscapes(streets, out, size="128x64", edits_per_frame=8, workers=1)
    return out


@pytest.fixture(scope="session")
def small_bert(tmp_path_factory):
    """A BERT of one narrow layer over letters and a few words, so that run folders stay small."""
    import string

    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    words = "add remove pull push the a car person left right closer away on nearest".split()
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters])
    BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(small_bert):
    """Settings under which a step of any preset takes a moment."""
    return SMALL_PAPER | {
        "model.text_encoder": str(small_bert),
        "train.size": "64x32",
        "runtime.validations": 1,
        "runtime.validation_samples": 8,
    }


@pytest.fixture(scope="session")
def run(street_edits, tmp_path_factory):
    """`tiny` with its real text encoder, trained just enough to change some pixels."""
    out = tmp_path_factory.mktemp("run")
    settings = {"train.batch": 16, "train.size": "64x32", "runtime.validations": 1}
    return timmodel.train(street_edits, out, preset="tiny", steps=120, settings=settings).folder
