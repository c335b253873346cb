"""What each kind of device needs, as far as a CPU can show it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from resight.base import processes
from resight.inference.engines import torch_engine
from resight.models import devices
from resight.models.backbone import fuse_batch_norms
from resight.models.network import Network
from resight.spec.model import Trained
from resight.training import step as stepping
from resight.training.augment import DRAWS
from resight.training.kernels import CpuKernels, kernels_for
from resight.training.objective import Supervised
from resight.training.store import PictureStore
from resight.training.tuning import tuned

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))


def make_step(recipe, steps=1):
    torch.manual_seed(0)
    step = stepping.Step(Supervised(Network(recipe.model), recipe, 4), recipe, CPU, steps)
    pixels = torch.randint(255, (8, 96, 32, 3), dtype=torch.uint8)
    return step, partial(step, pixels, torch.arange(8) // 2, torch.rand(8, DRAWS), 1.0)


@pytest.mark.parametrize("size", [(12, 6), (7, 5), (6, 4), (3, 2), (2, 1)])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1)])
def test_fast_depthwise_gradients_are_pytorchs(size, kernel, stride):
    layer = nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4, bias=False)
    maps = torch.randn(3, 4, *size).to(memory_format=torch.channels_last).requires_grad_()
    with CpuKernels():
        fast = layer(maps)
    assert ("Depthwise" in fast.grad_fn.name()) == (size[1] > kernel // 2)
    weights, wanted = torch.randn_like(fast), (maps, layer.weight)
    ours, theirs = (torch.autograd.grad(each, wanted, weights) for each in (fast, layer(maps)))
    torch.testing.assert_close((fast, ours), (layer(maps), theirs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("pool", [nn.AdaptiveAvgPool2d(1), lambda x: x.mean((2, 3), keepdim=True)])
def test_a_global_means_gradient_is_channels_last(pool):
    maps = torch.randn(3, 4, 5, 2).to(memory_format=torch.channels_last).requires_grad_()
    with CpuKernels():
        means = pool(maps)
    torch.testing.assert_close(means, pool(maps))
    (gradient,) = torch.autograd.grad(means.sum(), maps)
    # Newer PyTorch gives a broadcast view, which takes the layout of whatever it meets.
    assert (gradient + maps).is_contiguous(memory_format=torch.channels_last)


def test_sgd_survives_a_first_step_that_is_skipped(tiny, monkeypatch):
    monkeypatch.setattr(stepping, "training_dtype", lambda device: torch.float16)
    monkeypatch.setattr(stepping, "autocast", lambda *_: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(torch, "empty_like", partial(torch.full_like, fill_value=torch.nan))
    gains = iter([torch.inf, 0])

    def overflow(features, labels):
        return {"mine": features.metric.mean() * next(gains)}

    step, take = make_step(tiny(optimizer="sgd", extra_losses=overflow))
    weight = step.model.network.backbone.layer4[0].conv2.weight
    before = weight.clone()
    take()
    assert torch.equal(weight, before)
    take()
    assert not torch.equal(weight, before)
    assert all(each.isfinite().all() for each in step.model.parameters())


@pytest.fixture
def compiling(monkeypatch):
    """Steps are compiled on a CPU, by the backend that a test names."""
    monkeypatch.setattr(stepping, "COMPILED_ON", "cpu")
    monkeypatch.setattr(stepping, "STEPS_THAT_REPAY_COMPILING", 2)
    compile = torch.compile
    yield lambda backend: monkeypatch.setattr(torch, "compile", partial(compile, backend=backend))
    torch.compiler.reset()


def no_compiler(graph, inputs):
    raise RuntimeError("Failed to find C compiler.")


@pytest.mark.parametrize(("backend", "limit"), [(no_compiler, 8), ("eager", 0)])
def test_training_goes_on_when_the_compiler_gives_up(tiny, compiling, capsys, backend, limit):
    _, eager = make_step(tiny())
    compiling(backend)
    _, take = make_step(tiny(), steps=2)
    with torch._dynamo.config.patch(recompile_limit=limit):
        torch.testing.assert_close([take(), take()], [eager(), eager()], atol=1e-3, rtol=1e-3)
    assert capsys.readouterr().err.count("cannot be compiled, so training goes on") == 1


def test_earlier_runs_do_not_use_up_the_compilers_variants(tiny, compiling):
    compiling("eager")
    with torch._dynamo.config.patch(recompile_limit=1):
        for triplet in (0, 1):
            step, take = make_step(tiny(**{"losses.triplet": triplet}), steps=2)
            take()
            assert step.compiled


def test_cudnns_setting_is_put_back():
    with pytest.raises(KeyboardInterrupt), tuned(CUDA):
        assert torch.backends.cudnn.benchmark
        raise KeyboardInterrupt
    assert not torch.backends.cudnn.benchmark


def test_joining_a_job_leaves_the_gpus_alone(monkeypatch):
    import torch.distributed as dist

    chosen, joined = [], []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(dist, "init_process_group", lambda backend, **_: joined.append(backend))
    monkeypatch.setattr(dist, "new_group", lambda **_: None)
    monkeypatch.setattr(processes.atexit, "register", lambda _: None)
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "RANK": "0", "WORLD_SIZE": "1"}
    for name, value in (address | {"LOCAL_RANK": "3"}).items():
        monkeypatch.setenv(name, value)
    processes.join.__wrapped__()
    assert devices.pick_device("cpu") == CPU
    assert (joined, chosen) == (["cpu:gloo,cuda:nccl"], [])


@pytest.mark.parametrize("placement", ["standard", "pre", "identity"])
def test_fusing_keeps_the_vectors(tiny, placement):
    network = Network(tiny("sr-resnet50", **{"model.attention.placement": placement}).model)
    for norm in (each for each in network.modules() if isinstance(each, nn.BatchNorm2d)):
        nn.init.uniform_(norm.weight, 0.5, 1.5)
    images = torch.randn(4, 3, 96, 32)
    network(images)  # which moves the statistics
    before = network.eval()(images)
    fuse_batch_norms(network.backbone)
    torch.testing.assert_close(network(images), before)
    left = [each for each in network.backbone.layer3.modules() if isinstance(each, nn.BatchNorm2d)]
    assert len(left) == (placement == "pre")


def test_half_precision_engines_open_while_others_run(tiny):
    model = Trained(tiny().model, Network(tiny().model).weights())
    pixels = np.random.default_rng(0).integers(256, size=(2, 96, 32, 3), dtype=np.uint8)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: torch_engine(model, None, "cpu", True)(pixels), range(12)))
    assert all(np.array_equal(each, found[0]) for each in found)


def test_batch_norm_on_an_apple_gpu_sees_channels_first(tiny):
    layouts = []

    class Watching(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is F.batch_norm:
                layouts.append(args[0].is_contiguous())
            return func(*args, **(kwargs or {}))

    step, take = make_step(tiny("bcdnet"))
    step.kernels = kernels_for(MPS)
    with Watching():
        take()
    assert len(layouts) > 10 and all(layouts)


@pytest.mark.parametrize(("device", "waits"), [(MPS, True), (CUDA, False)])
def test_only_pinned_batches_are_copied_without_waiting(people, monkeypatch, device, waits):
    store, copies = PictureStore(list(map(str, people.glob("query/*"))), (32, 16), CPU), []
    store.device = device
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda batch: batch)
    monkeypatch.setattr(
        torch.Tensor,
        "to",
        lambda _, device, non_blocking: copies.append((threading.get_ident(), not non_blocking)),
    )
    list(store.batches(np.arange(8).reshape(4, 2)))
    assert copies == [(threading.get_ident(), waits)] * 4


def test_threads_take_turns_on_an_apple_gpu():
    def enter(device):
        with devices.turn_on(device):
            return True

    with ThreadPoolExecutor(2) as pool:
        with devices.turn_on(MPS):
            waiting = pool.submit(enter, MPS)
            assert pool.submit(enter, CUDA).result()
            with pytest.raises(TimeoutError):
                waiting.result(0.1)
        assert waiting.result()
