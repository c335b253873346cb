"""The network with the parts that only training needs, as one module that returns loss terms."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models import bcd_losses
from resight.models.across_processes import gather
from resight.models.bcd import SubNetworks, stripes
from resight.models.features import Features
from resight.models.losses import identity_loss, similarity_distillation, triplet_loss
from resight.models.network import Network
from resight.training.contrast import ORDERS, Centres, contrast_loss
from resight.training.recipe import Losses, Recipe


class Objective(nn.Module):
    """What the loop trains. A subclass turns pixels and labels into named loss terms."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError


class Classifiers(nn.Module):
    """One classifier for each part: [N, K, D] to [N, K, people]."""

    def __init__(self, network: Network, people: int, losses: Losses) -> None:
        super().__init__()
        self.scale = losses.cosine_scale
        shape = network.part_count, people, network.part_width
        self.weight = nn.Parameter(0.001 * torch.randn(shape))
        self.bias = nn.Parameter(torch.zeros(shape[:2])) if losses.bias else None

    def forward(self, parts: Tensor) -> Tensor:
        weight: Tensor = self.weight
        if self.scale:
            # Parts come out of a ReLU. What they all share would drown what tells them apart.
            parts = parts - gather(parts.float()).mean(dim=0)
            parts, weight = self.scale * F.normalize(parts, dim=2), F.normalize(weight, dim=2)
        logits = torch.einsum("nkd,kjd->nkj", parts, weight).float()
        return logits if self.bias is None else logits + self.bias


class Supervised(Objective):
    """Both papers' objectives (BCD-Net's Eq. 17), contrast, and distillation."""

    orders: Tensor

    def __init__(
        self, network: Network, recipe: Recipe, people: int, teacher: Network | None = None
    ) -> None:
        super().__init__(network)
        self.losses, self.extra_losses = recipe.losses, recipe.extra_losses
        self.people, self.recolours = people, bool(recipe.augment.recolour)
        self.register_buffer("orders", torch.tensor(ORDERS), persistent=False)
        if recipe.losses.identity:
            self.classifiers = Classifiers(network, people, recipe.losses)
        if recipe.losses.contrast:
            size = network.part_count * network.part_width
            self.centres = Centres(people, size, len(ORDERS) if self.recolours else 1)
        if recipe.losses.stripes:
            self.stripes = SubNetworks(network.channels, network.spec.parts)
            self.stripe_classifiers = Classifiers(network, people, recipe.losses)
        # In a list, so that it is neither trained nor saved.
        self.teachers = [teacher.requires_grad_(False)] if teacher else []

    def forward(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        losses, terms = self.losses, {}
        if self.recolours:
            order = self.orders.index_select(0, labels[:1] // self.people)[0]
            pixels = pixels.index_select(3, order)
        features = self.network.features(self.network.normalise(pixels))
        if losses.identity:
            logits = self.classifiers(features.parts)
            terms["identity"] = losses.identity * identity_loss(logits, labels, losses.smoothing)
        if losses.stripes:
            _, parts = self.stripes(stripes(features.maps, self.network.part_count))
            logits = self.stripe_classifiers(parts)
            terms["stripes"] = losses.stripes * identity_loss(logits, labels, losses.smoothing)
        taught = self._teach(pixels) if self.teachers else None
        with torch.autocast(pixels.device.type, enabled=False):
            terms |= self._batch_terms(features, labels, taught)
        return terms | (self.extra_losses(features, labels) if self.extra_losses else {})

    def _teach(self, pixels: Tensor) -> Tensor:
        (teacher,) = self.teachers
        images = F.interpolate(teacher.normalise(pixels), teacher.spec.input.size, mode="bilinear")
        return teacher.forward(images)

    def _batch_terms(
        self, features: Features, labels: Tensor, taught: Tensor | None
    ) -> dict[str, Tensor]:
        """The terms that are statistics of the global batch, in float32."""
        losses, count, terms = self.losses, self.network.part_count, {}
        if losses.contrast:
            embeddings = F.normalize(gather(features.parts.flatten(1).float()), dim=1)
            everyone = gather(labels)
            terms["contrast"] = losses.contrast * contrast_loss(embeddings, everyone)
            terms["centres"] = losses.contrast * self.centres(embeddings, everyone)
        if losses.triplet:
            terms["triplet"] = losses.triplet * triplet_loss(
                gather(features.metric.float()),
                gather(labels),
                losses.margin,
                losses.distance,
                over_violating=losses.triplet_mean == "violating",
            )
        if losses.channel and features.gates is not None:
            votes = gather(bcd_losses.peak_votes(features.maps, count))
            target = bcd_losses.channel_target(votes, losses.beta, losses.one_hot)
            gates = gather(features.gates.float())
            distance = bcd_losses.channel_loss(gates, target, losses.each_picture)
            terms["channel"] = losses.channel * distance
        if (losses.part or losses.holistic) and features.part_maps is not None:
            rows = gather(bcd_losses.row_response(features.part_maps, count))
            if losses.part:
                terms["part"] = losses.part * bcd_losses.part_loss(rows, losses.inside)
            if losses.holistic:
                terms["holistic"] = losses.holistic * bcd_losses.holistic_loss(rows)
        if taught is not None:
            student = gather(features.parts.flatten(1).float())
            terms["distill"] = losses.distill * similarity_distillation(student, gather(taught))
        return terms
