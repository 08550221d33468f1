"""Time the renderer's training step beside the same networks in plain eager float32.

    python -m benchmarks.renderer_step [--preset fast] [--set KEY=VALUE]...

Batches are generated and held in memory. The perceptual loss is off unless `--set` turns it on,
so nothing is downloaded.
"""

import argparse
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.timing import step_seconds, warm_up
from shards.labels import cityscapes
from shards.support.settings import assignments
from timmodel.config import resolve_preset
from timmodel.devices import keep_freed_memory, pick_device
from timmodel.rendering.config import PRESETS, RenderConfig
from timmodel.rendering.losses import Rendering
from timmodel.rendering.network import PhotoGenerator
from timmodel.training.launch import default_preset
from timmodel.training.loader import Arrays, working_size
from timmodel.training.step import Step


def new_objective(config: RenderConfig) -> Rendering:
    torch.manual_seed(0)
    return Rendering(PhotoGenerator(config.model, len(cityscapes())), config)


def plain(config: RenderConfig, arrays: Arrays) -> Callable[[], object]:
    """Return a naive training step, with torch's defaults."""
    device = pick_device(config.runtime.device)
    objective = new_objective(config).to(device).requires_grad_(False)
    parts = [part.requires_grad_() for part, _ in objective.trained()]
    weights = [weight for part in parts for weight in part.parameters()]
    optimiser = torch.optim.Adam(weights, config.train.rate, config.train.betas)

    def step() -> None:
        batch = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        optimiser.zero_grad()
        torch.stack(list(objective(*objective.prepare(batch)).values())).sum().backward()
        optimiser.step()

    return step


def tuned(config: RenderConfig, arrays: Arrays) -> Callable[[], object]:
    step = Step(new_objective(config), config.train.batch, config.train, config.runtime, tokens=0)
    return lambda: step(arrays, 0.1, 0)


def wait() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default=default_preset(pick_device()))
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    keep_freed_memory()
    settings = {"loss.perceptual": 0} | assignments(options.set)
    config = resolve_preset(RenderConfig, PRESETS, options.preset, settings)
    (width, height), batch = working_size(config.train, (2048, 1024)), config.train.batch
    random = np.random.default_rng(0)
    patches = random.integers(len(cityscapes()), size=(batch, height // 8, width // 8))
    arrays = {
        "labels": patches.repeat(8, 1).repeat(8, 2).astype(np.uint8),
        "photo": random.integers(256, size=(batch, height, width, 3), dtype=np.uint8),
    }
    device = pick_device(config.runtime.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{options.preset}, batch {batch} at {width}x{height}, {name}, torch {torch.__version__}")
    times = []
    for title, make in ("plain eager float32", plain), ("tuned", tuned):
        step = make(config, arrays)
        start_up = warm_up(step, wait)
        times.append(1000 * step_seconds(step, wait, steps=options.steps))
        print(
            f"{title:<20}{times[-1]:8.1f} ms a step, after {start_up:.1f} s of warm-up", flush=True
        )
    print(f"{times[0] / times[1]:.1f}x")


if __name__ == "__main__":
    main()
