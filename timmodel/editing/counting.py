"""`timmodel info`: parameters and multiply-adds, counted by running the real modules."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from shards.labels import cityscapes
from shards.support.errors import InputError
from shards.support.files import PathLike
from timmodel.editing.config import EditConfig, EditRunInfo, preset_config
from timmodel.editing.editor import gumbel_noise
from timmodel.editing.interface import AuxInputs
from timmodel.editing.network import EditNetwork
from timmodel.runs import Run, TrainingData
from timmodel.text.pretrained import described_bert, fetch_bert
from timmodel.training.loader import working_size

PRESET_TOKENS = 16


def info(
    run: PathLike | None = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Count each part's `params` and `macs` for one edit. `operator` is f_how, as in Table 3."""
    if (run is None) == (preset is None):
        raise InputError("give a run folder or --preset, one of the two")
    if run is not None:
        described = Run(run).info(EditRunInfo)
        config, data = described.config.updated(settings or {}, "--set"), described.data
        if config.train != described.config.train:
            data = data.updated({"size": working_size(config.train, data.size)})
    else:
        config = preset_config(str(preset), settings)
        data = _typical_data(config)
    if run is None or any(key.startswith("model.text_") for key in settings or {}):
        bert = fetch_bert(config.model.text_encoder, config.model.text_layers, weights=False)[0]
    else:
        bert = described_bert(Run(run).text)[0]
    network = EditNetwork(config.model, data.label_space, bert).to("meta").eval()
    parts = {
        "text": network.text,
        "encoder": network.encoder,
        "method": network.method,
        "operator": getattr(network.method, "how", network.method),
        "decoder": network.decoder,
    }
    macs = _count_macs(network, parts, config, data)
    counts = {
        name: {"params": sum(p.numel() for p in part.parameters()), "macs": macs[name]}
        for name, part in parts.items()
    }
    whole = [count for name, count in counts.items() if name != "operator"]
    total = {key: sum(count[key] for count in whole) for key in ("params", "macs")}
    return {"preset": config.preset, "size": list(data.size), **counts, "total": total}


def _typical_data(config: EditConfig) -> TrainingData:
    """The paper counts on 4:3 pictures. The other presets are counted on street scenes."""
    paper = config.model.backbone == "autoencoder"
    size = working_size(config.train, (2048, 1536 if paper else 1024))
    space = None if paper else cityscapes()
    return TrainingData(fingerprint="", label_space=space, size=size, tokens=PRESET_TOKENS)


def _count_macs(
    network: EditNetwork, parts: dict[str, nn.Module], config: EditConfig, data: TrainingData
) -> dict[str, int]:
    counter, macs = FlopCounterMode(display=False), dict.fromkeys(parts, 0)
    for name, part in parts.items():

        def note(sign: int, name: str = name) -> None:
            macs[name] += sign * counter.get_total_flops() // 2

        part.register_forward_pre_hook(lambda *_, note=note: note(-1))
        part.register_forward_hook(lambda *_, note=note: note(1))
    shape = (1, *data.size[::-1], *([] if data.label_space else [3]))
    source = torch.zeros(shape, dtype=torch.uint8, device="meta")
    tokens = torch.zeros(1, data.tokens, dtype=torch.int32, device="meta")
    noise = torch.tensor(gumbel_noise(config.model, data), device="meta")
    with counter, sdpa_kernel(SDPBackend.MATH):
        network(source, network.text(tokens), AuxInputs(noise=noise))
    return macs
