"""One optimiser step, by the fastest means that the device has."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from timm.layers import convert_sync_batchnorm
from torch import Tensor, nn

from resight.base import processes
from resight.base.errors import ResightError, first_line
from resight.base.progress import note
from resight.models.across_processes import GlobalBatchNorm
from resight.models.backbone import stages
from resight.models.devices import autocast, place, training_dtype
from resight.training.augment import augment
from resight.training.kernels import kernels_for
from resight.training.objective import Objective
from resight.training.recipe import Recipe

STEPS_THAT_REPAY_COMPILING = 10_000
COMPILED_ON = "cuda"

Terms = Callable[..., dict[str, Tensor]]


def make_optimizer(
    objective: Objective, recipe: Recipe, device: torch.device
) -> torch.optim.Optimizer:
    """A group for each rate in the backbone, and one for the rest."""
    shares = _rate_shares(objective.network.backbone, recipe.layer_decay)
    trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trained if shares.get(p) == share], "peak": recipe.peak_lr * share}
        for share in dict.fromkeys(shares[p] for p in trained if p in shares)
    ]
    if rest := [p for p in trained if p not in shares]:
        groups.append({"params": rest, "peak": recipe.peak_lr * recipe.head_lr})
    on_gpu = device.type == "cuda"
    for group in groups:  # a CUDA graph reads the rate from the device
        group["lr"] = torch.tensor(group["peak"], device=device) if on_gpu else group["peak"]
    decay = recipe.weight_decay
    if recipe.optimizer == "sgd":
        sgd = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=decay, fused=True)
        # Left to itself, it keeps whatever was in this memory if GradScaler skips the first step.
        for parameter in trained:
            sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return sgd
    kind = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, weight_decay=decay, fused=True, capturable=on_gpu)


def _rate_shares(backbone: nn.Module, decay: float) -> dict[Tensor, float]:
    """What follows the last block has the full rate, and each block `decay` of the next one's."""
    blocks = [block for stage in stages(backbone) for block in stage] if decay < 1 else []
    own = {p: len(blocks) - n for n, block in enumerate(blocks) for p in block.parameters()}
    shares: dict[Tensor, float] = {}
    depth = len(blocks) + 1  # the stem's
    for parameter in backbone.parameters():
        depth = own.get(parameter, 0 if depth == 1 else depth)
        shares[parameter] = decay**depth
    return shares


class Replayed:
    """Runs a function plainly a few times, then records it as a CUDA graph and replays that."""

    PLAIN_RUNS = 3

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function, self.runs = function, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self.inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> Tensor:
        # Every run sees the same memory. Other strides would have it compiled anew while recording.
        self.inputs = self.inputs or [tensor.new_empty(tensor.shape) for tensor in inputs]
        for own, tensor in zip(self.inputs, inputs):
            own.copy_(tensor)
        self.runs += 1
        if self.runs <= self.PLAIN_RUNS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                output = self.function(*self.inputs)
            torch.cuda.current_stream().wait_stream(self.stream)
            return output
        if self.runs == self.PLAIN_RUNS + 1:
            # Threads that fetch pictures go on allocating while this one records.
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                self.output = self.function(*self.inputs)
        self.graph.replay()
        return self.output.clone()


class Step:
    """Call it with a batch. It returns the loss terms on the device, and never waits for it."""

    def __init__(
        self,
        objective: Objective,
        recipe: Recipe,
        device: torch.device,
        steps: int,
        fast: bool = True,
    ) -> None:
        on_gpu, shared = device.type == "cuda", processes.count() > 1
        place(objective.train(), device)
        self.model: nn.Module = objective
        if shared:
            processes.join()
            synced = convert_sync_batchnorm(objective) if on_gpu else objective
            # A static graph may leave parameters unused, as many of timm's backbones do.
            self.model = nn.parallel.DistributedDataParallel(
                synced, gradient_as_bucket_view=True, static_graph=True
            )
        self.batch_norm = GlobalBatchNorm if shared and not on_gpu else nullcontext
        self.kernels = kernels_for(device) if fast or device.type != "cpu" else nullcontext
        self.recipe, self.device, self.dtype = recipe, device, training_dtype(device)
        self.fill = objective.network.normalise.mean
        self.optimizer = make_optimizer(objective, recipe, device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.names: list[str] = []

        self.compiled: Terms | None = None
        # timm's CBAM pools with amax, which is unsafe to compile (see global_max).
        compilable = device.type == COMPILED_ON and recipe.model.attention.block != "cbam"
        if fast and compilable and steps >= STEPS_THAT_REPAY_COMPILING:
            # The compiler keeps eight variants of a function, and a table has more rows than that.
            torch._dynamo.reset_code(Step.terms.__code__)  # type: ignore[attr-defined]
            self.compiled = torch.compile(self.terms, dynamic=False)
        self.run: Callable[..., Tensor] = self._run
        if on_gpu:
            own_code = recipe.block or recipe.extra_losses  # which may wait for the device
            if fast and not (shared or own_code or self.scaler.is_enabled()):
                self.run = Replayed(self._run)

    def __call__(self, pixels: Tensor, labels: Tensor, draws: Tensor, rate: float) -> Tensor:
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * group["peak"])
            else:
                group["lr"] = rate * group["peak"]
        try:
            return self.run(pixels, labels, draws)
        except RuntimeError as error:
            if _is_out_of_memory(error):
                raise ResightError(
                    f"A batch of {len(pixels)} does not fit in the memory of {self.device}. "
                    "Lower --people, --pictures or the pictures' size, or use more devices."
                ) from None
            raise

    def terms(self, pixels: Tensor, labels: Tensor, draws: Tensor) -> dict[str, Tensor]:
        images = augment(pixels, draws, self.recipe.augment, self.fill)
        with autocast(self.device, self.dtype):
            terms: dict[str, Tensor] = self.model(images, labels)
        return terms

    def _run(self, pixels: Tensor, labels: Tensor, draws: Tensor) -> Tensor:
        values = self._compiled_gradients(pixels, labels, draws)
        if values is None:
            values = self._gradients(self.terms, pixels, labels, draws)
        if self.recipe.clip:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return values

    def _compiled_gradients(self, *batch: Tensor) -> Tensor | None:
        """None if there is no compiled step, or if the compiler has given up."""
        if self.compiled is None:
            return None
        try:
            with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
                return self._gradients(self.compiled, *batch)
        except Exception as error:  # a fault that is not the compiler's comes again without it
            if _is_out_of_memory(error):
                raise
            note(f"The step cannot be compiled, so training goes on without: {first_line(error)}")
            self.compiled = None
            return None

    def _gradients(self, terms_of: Terms, *batch: Tensor) -> Tensor:
        """Set the gradients, and return the loss terms."""
        self.optimizer.zero_grad()
        with self.batch_norm(), self.kernels():
            terms = terms_of(*batch)
        self.names = list(terms)
        values = torch.stack([term.float() for term in terms.values()])
        self.scaler.scale(values.sum()).backward()
        return values.detach()


def _is_out_of_memory(error: Exception) -> bool:
    messages = "DefaultCPUAllocator", "MPS backend out of memory"
    return isinstance(error, torch.OutOfMemoryError) or any(m in str(error) for m in messages)
