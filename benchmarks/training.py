"""Training speed beside a plain loop, and memory on a set too large to hold."""

import os
import time

import numpy as np

import resight
from benchmarks.harness import apart, command, report


def timed_steps(device):
    """Steps of warm-up, and steps to time."""
    return (30, 150) if device.type == "cuda" else (1, 4)


def plain_loop(name, data):
    """An eager mixed-precision loop with a DataLoader, as torchreid and fast-reid have."""
    import torch
    from PIL import Image
    from torchvision import transforms

    from resight.models.devices import pick_device, training_dtype
    from resight.models.network import Network
    from resight.training.objective import Supervised
    from resight.training.sampler import identity_batches

    recipe, device = resight.recipe(name), pick_device(None)
    samples, size = resight.read_dataset(data).train, recipe.model.input.size
    labels = np.unique([sample.person for sample in samples], return_inverse=True)[1]
    change = transforms.Compose(
        [
            transforms.Resize(size),
            transforms.RandomHorizontalFlip(),
            transforms.RandomCrop(size, padding=10),
            transforms.ToTensor(),
            transforms.RandomErasing(),
        ]
    )

    class Pictures(torch.utils.data.Dataset):
        def __getitem__(self, number):
            return change(Image.open(samples[number].path).convert("RGB")), labels[number]

    warm, steps = timed_steps(device)
    batches = identity_batches(
        labels, recipe.people, recipe.pictures, warm + steps, np.random.default_rng(0)
    )
    loader = torch.utils.data.DataLoader(
        Pictures(),
        batch_sampler=batches,
        num_workers=max(1, min(14, os.cpu_count() - 2)),
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork",
    )
    model = Supervised(Network(recipe.model), recipe, labels.max() + 1).to(device)
    optimizer, dtype = torch.optim.Adam(model.parameters()), training_dtype(device)
    torch.backends.cudnn.benchmark = True
    for step, (images, targets) in enumerate(loader):
        if step == warm:
            started = time.perf_counter()
        images = images.to(device, non_blocking=True)
        with torch.autocast(device.type, dtype, dtype != torch.float32):
            loss = sum(model(255 * images.permute(0, 2, 3, 1), targets.to(device)).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    return steps * batches.shape[1] / (time.perf_counter() - started)


def our_step(name, data):
    """The product's own store and step, set up as for a long run."""
    import torch

    from resight.models.backbone import freeze
    from resight.models.devices import pick_device
    from resight.models.network import Network
    from resight.training.augment import DRAWS
    from resight.training.objective import Supervised
    from resight.training.sampler import identity_batches
    from resight.training.step import Step
    from resight.training.store import PictureStore

    recipe, device = resight.recipe(name), pick_device(None)
    samples, (warm, steps) = resight.read_dataset(data).train, timed_steps(device)
    labels = np.unique([sample.person for sample in samples], return_inverse=True)[1]
    store = PictureStore([sample.path for sample in samples], recipe.model.input.size, device)
    network = Network(recipe.model)
    if recipe.frozen:
        freeze(network.backbone, recipe.frozen)
    step = Step(Supervised(network, recipe, labels.max() + 1), recipe, device, 10**6)
    batches = identity_batches(
        labels, recipe.people, recipe.pictures, warm + steps, np.random.default_rng(0)
    )
    targets = torch.as_tensor(labels[batches], device=device)
    draws = torch.rand(*batches.shape, DRAWS, device=device)
    for number, inputs in enumerate(zip(store.batches(batches), targets, draws), 1):
        losses = step(*inputs, 0.1)
        if number in (warm, warm + steps):
            losses.cpu()
            if number == warm:
                started = time.perf_counter()
    return steps * batches.shape[1] / (time.perf_counter() - started)


def train(folder, large):
    data = resight.generate(folder / "set", 60)
    names = ("resnet50", "sr-resnet50", "bcdnet") if large else ("quick",)
    plain, memory = apart(plain_loop, names[0], data)
    report(f"A plain loop, `{names[0]}`", f"{plain:.1f} pictures/s", memory)
    for name in names:
        ours, memory = apart(our_step, name, data)
        report(
            f"resight's step, `{name}`",
            f"{ours:.1f} pictures/s, {ours / plain:.2f} × plain",
            memory,
        )


def memory(folder, large):
    """The same files listed under many names, at a size that decodes to 98 kB a picture."""
    count = 1_000_000 if large else 50_000
    data = resight.generate(folder / "set", 126) / "bounding_box_train"
    names = sorted(os.listdir(data))[:1000]
    with (folder / "list.csv").open("w") as table:
        table.write("path,person,split\n")
        for copy in range(count // 1000):
            (folder / str(copy)).symlink_to(data)
            table.writelines(f"{copy}/{name},{copy}-{name[:4]},train\n" for name in names)
    small = "--model.backbone", "test_resnet", "--weights", "random", "--epochs", 640 / count
    what = f"ten steps on {count:,} pictures ({count * 98_304 / 1e9:.0f} GB decoded)"
    command(
        what, "train", "resnet50", "--data", folder / "list.csv", "--out", folder / "run", *small
    )
