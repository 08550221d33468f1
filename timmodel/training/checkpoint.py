"""Save and restore all that a run needs to go on as if it had never stopped."""

from contextlib import suppress
from dataclasses import asdict, dataclass

import torch
from torch import nn

from shards.support.errors import InputError
from timmodel.ranks import ranks
from timmodel.runs import Run, fill, load_tensors, save_tensors
from timmodel.training.step import Step


@dataclass
class Position:
    stage: int = 0
    step: int = 0
    """The step is counted within the stage."""
    progress: float = 0
    """Progress runs from 0 to 1 over the stage."""
    total_steps: int = 0
    seconds: float = 0


def save_checkpoint(run: Run, model: nn.Module, position: Position, step: Step | None) -> None:
    """Save the model, and `step` within a stage. Between stages the model is all there is."""
    weights = model.state_dict()
    if not torch.stack([weight.isfinite().all() for weight in weights.values()]).all():
        raise diverged(run, position)
    if not ranks().leads:
        return
    state = {f"model.{name}": weight for name, weight in weights.items()}
    notes = {"position": asdict(position), "scaler": step.scaler.state_dict() if step else {}}
    if step:
        shared = {weight.data_ptr() for weight in weights.values()}
        own = step.objective.state_dict().items()
        state |= {
            f"objective.{name}": value for name, value in own if value.data_ptr() not in shared
        }
        for number, optimiser in enumerate(step.optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                state |= {f"optimiser.{number}.{index}.{name}": v for name, v in values.items()}
    save_tensors(run.state, state, notes)
    save_tensors(run.weights, weights, {"steps": position.total_steps})


class Checkpoint:
    def __init__(self, run: Run) -> None:
        self._path = run.state
        self._tensors, self._notes = load_tensors(run.state)
        self.position = Position(**self._notes["position"])

    def mend_weights(self, run: Run) -> None:
        """Rewrite weights that lag the state, as after a kill between a checkpoint's two files."""
        notes = {"steps": self.position.total_steps}
        with suppress(InputError, FileNotFoundError):
            if load_tensors(run.weights)[1] == notes:
                return
        save_tensors(run.weights, self._under("model."), notes)

    def restore_model(self, model: nn.Module) -> None:
        fill(model, self._under("model."), self._path)

    def restore_step(self, step: Step) -> None:
        step.objective.load_state_dict(self._under("objective."), strict=False)
        if self._notes["scaler"]:
            step.scaler.load_state_dict(self._notes["scaler"])
        for number, optimiser in enumerate(step.optimisers):
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            for key, value in self._under(f"optimiser.{number}.").items():
                index, name = key.split(".")
                weight = weights[int(index)]
                # Fused Adam pairs numbers by their place in memory, so the layouts must agree.
                like = weight if value.shape == weight.shape else value
                restored = torch.empty_like(like, device=weight.device).copy_(value)
                optimiser.state[weight][name] = restored

    def _under(self, prefix: str) -> dict[str, torch.Tensor]:
        return {k.removeprefix(prefix): v for k, v in self._tensors.items() if k.startswith(prefix)}


def diverged(run: Run, position: Position) -> InputError:
    kept = "Its last good checkpoint is intact" if run.state.exists() else "It has no checkpoint"
    return InputError(
        f"training in {run.folder} stopped at step {position.total_steps}: the loss is not finite. "
        f"{kept}. Try a lower --set train.rate."
    )
