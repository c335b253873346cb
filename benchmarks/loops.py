"""Three ways to take training steps. Each gives its pictures a second."""

import os
import time
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import resight
from resight.models.backbone import freeze
from resight.models.devices import pick_device, training_dtype
from resight.models.network import Network
from resight.training.augment import draws_for
from resight.training.objective import Supervised
from resight.training.sampler import identity_batches
from resight.training.step import Step
from resight.training.store import PictureStore
from resight.training.tuning import timed_kernels, tuned

LONG_RUN = 10**6
WORKERS = max(1, min(14, os.cpu_count() - 2))


class Job:
    """A recipe's network and batches, which are the same for every loop."""

    def __init__(self, recipe, data, steps=None):
        self.recipe, self.device = resight.recipe(recipe), pick_device(None)
        recipe, samples = self.recipe, resight.read_dataset(data).train
        self.paths = [sample.path for sample in samples]
        self.labels = np.unique([sample.person for sample in samples], return_inverse=True)[1]
        light = 96 < recipe.model.input.height < 256  # a tiny network's rate means nothing
        self.warm, self.steps = (30, 150) if self.device.type == "cuda" else (3, 30 if light else 3)
        rng, count = np.random.default_rng(0), steps or self.warm + self.steps
        self.batches = identity_batches(self.labels, recipe.people, recipe.pictures, count, rng)

    def objective(self):
        torch.manual_seed(0)
        network = Network(self.recipe.model)
        if self.recipe.frozen:
            freeze(network.backbone, self.recipe.frozen)
        return Supervised(network, self.recipe, self.labels.max() + 1)

    def store(self):
        return PictureStore(self.paths, self.recipe.model.input.size, self.device)

    def step(self, steps=LONG_RUN, fast=True):
        """The product's own step, as it is set up for a run this long."""
        return Step(self.objective(), self.recipe, self.device, steps, fast)

    def our_losses(self, step, rates=repeat(0.1)):
        """Each step's loss terms."""
        targets = torch.as_tensor(self.labels[self.batches], device=self.device)
        draws = torch.rand(*self.batches.shape, draws_for(self.recipe.augment)).to(self.device)
        with tuned(self.device):
            for each in zip(self.store().batches(self.batches), targets, draws, rates):
                yield step(*each)

    def plain_losses(self, model, losses_of, dataset):
        """An eager mixed-precision loop with a DataLoader, as torchreid and fast-reid have."""
        loader = torch.utils.data.DataLoader(
            dataset,
            batch_sampler=self.batches,
            num_workers=WORKERS,
            pin_memory=self.device.type == "cuda",
            multiprocessing_context="fork",
        )
        optimizer = torch.optim.Adam(model.to(self.device).parameters())
        dtype = training_dtype(self.device)
        for batch in loader:
            images, targets = (batch[key].to(self.device) for key in ("images", "targets"))
            with torch.autocast(self.device.type, dtype, dtype != torch.float32):
                loss = sum(losses_of(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.detach().cpu()

    @timed_kernels()
    def rate(self, losses):
        list(islice(losses, self.warm))[-1].cpu()
        started = time.perf_counter()
        list(losses)[-1].cpu()
        return self.steps * self.batches.shape[1] / (time.perf_counter() - started)


def ours(recipe, data):
    job = Job(recipe, data)
    return job.rate(job.our_losses(job.step()))


def plain(recipe, data):
    from torchvision import transforms

    job = Job(recipe, data)
    model, size = job.objective(), job.recipe.model.input.size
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
            image = Image.open(job.paths[number]).convert("RGB")
            return {"images": change(image), "targets": job.labels[number]}

    def losses_of(images, targets):
        return model(255 * images.permute(0, 2, 3, 1), targets)

    return job.rate(job.plain_losses(model, losses_of, Pictures()))


def fast_reid(recipe, data):
    """Its bag-of-tricks network, losses and pictures. Its own loader runs only on CUDA."""
    import collections.abc

    collections.Mapping = collections.abc.Mapping  # it predates Python 3.10
    import fastreid
    from fastreid.config import get_cfg
    from fastreid.data import CommDataset
    from fastreid.data.transforms import build_transforms
    from fastreid.modeling import build_model
    from fastreid.utils.events import EventStorage

    job, settings = Job(recipe, data), get_cfg()
    settings.merge_from_file(str(Path(fastreid.__file__).parents[1] / "configs/Base-bagtricks.yml"))
    settings.MODEL.DEVICE, settings.MODEL.BACKBONE.PRETRAIN = str(job.device), False
    settings.MODEL.HEADS.NUM_CLASSES = int(job.labels.max()) + 1
    model = build_model(settings)
    items = [(path, label, 0) for path, label in zip(job.paths, job.labels)]
    dataset = CommDataset(items, build_transforms(settings), relabel=False)

    def losses_of(images, targets):
        return model({"images": images, "targets": targets})

    with EventStorage():
        return job.rate(job.plain_losses(model, losses_of, dataset))
