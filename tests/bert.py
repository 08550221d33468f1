"""A BERT of one narrow layer over letters and a few words, so that run folders stay small."""

import string

WORDS = "add remove pull push the a car person left right closer away on nearest"


def save_small_bert(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = WORDS.split()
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
