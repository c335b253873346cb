"""The whole state of a run in one safetensors file."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from resight.base import files
from resight.base.errors import ResightError, first_line

FILE_NAME = "checkpoint.safetensors"


def save_checkpoint(
    path: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    tensors = {"step": torch.tensor(step), "rng": torch.get_rng_state()}
    tensors |= {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{name}": value for name, value in state.items()}
    files.write(path, save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def load_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Restore the state, and return the number of steps done."""
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise ResightError(
            f"{path} is damaged ({first_line(error)}). Delete it to start the run again."
        ) from None
    model.load_state_dict({name: tensors[f"model/{name}"] for name in model.state_dict()})
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, number, name = key.split("/")
            parameter = parameters[int(number)]
            optimizer.state[parameter][name] = _placed_like(value, parameter)
    torch.set_rng_state(tensors["rng"])
    return int(tensors["step"])


def _placed_like(value: Tensor, parameter: Tensor) -> Tensor:
    """A fused optimiser walks raw memory, so its state needs the parameter's own strides."""
    if value.shape == parameter.shape:
        return torch.empty_like(parameter).copy_(value)
    return value.to(parameter.device, copy=True)
