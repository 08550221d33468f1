"""What a CUDA graph and the compiler ask of a step, checked without a GPU.

A tensor on the `meta` device has a shape but no values. So it refuses a read on the host, a shape
that depends on the data, and a tensor left on the CPU.
"""

from dataclasses import replace

import pytest
import torch

import timdata
from timmodel.editing.config import preset_config
from timmodel.editing.editor import gumbel_noise
from timmodel.editing.interface import AuxInputs
from timmodel.editing.training import editing_job
from timmodel.training.step import as_tensors


@pytest.fixture(params=[("fast", "street_edits"), ("fast", "shapes"), ("paper", "shapes")], ids=str)
def rig(request, quick):
    preset, shards = request.param
    config = preset_config(preset, quick | {"model.looks": 8, "model.how_layers": 1})
    data = timdata.open_shards(request.getfixturevalue(shards))
    data = replace(data, mirrorable=True, shift_fraction=0.05)  # so that those paths run too
    setup, objects = editing_job(data, config), 1 if data.label_space else 2
    batch = as_tensors(next(setup.loader.batches(2))) | {"progress": torch.tensor(0.5)}
    batch |= {
        name: batch[name].repeat_interleave(objects, 1) for name in ("objects", "object_kinds")
    }
    noise = gumbel_noise(config.model, setup.info.data.updated({"objects": objects}))
    return setup.stages[-1].objective, batch, torch.from_numpy(noise)


def test_a_step_and_an_edit_stay_on_the_device(rig):
    objective, batch, noise = rig
    network, batch = objective.to("meta").network, {k: v.to("meta") for k, v in batch.items()}
    sum(objective(*objective.prepare(batch)).values()).backward()
    assert all(weight.grad.is_meta for weight in network.decoder.parameters())
    words = network.eval().text(batch["tokens"][:, 0])
    drawn = network(batch["source"], words, AuxInputs(noise=noise.to("meta")))
    image = network.decoder.compose(*drawn, batch["source"])
    assert (image.dtype, image.shape) == (torch.uint8, batch["source"].shape)


def test_the_losses_compile_as_one_graph(rig):
    objective, batch, _ = rig
    torch.compiler.reset()
    losses = torch.compile(objective, backend="eager", fullgraph=True)(*objective.prepare(batch))
    assert all(loss.isfinite() for loss in losses.values())
