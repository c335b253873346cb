"""The queue of pairs that `link` is least sure of. /api/judgements takes the answers."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from resight.gallery.review import Question
from resight.web.served import Site, Where

routes = APIRouter()


@dataclass(frozen=True)
class Queue:
    questions: list[Question]
    crops: dict[str, int]
    """How many each of their entries has."""


@routes.get("/review")
def review(
    site: Site,
    where: Where,
    count: Annotated[int, Query(ge=1, le=200)] = 10,
    skip: Annotated[int, Query(ge=0, le=1000)] = 0,
) -> Queue:
    gallery, generation = site.gallery, site.gallery.state().generation
    doubts = site.doubts.get(where, generation, partial(gallery.doubts, where))
    questions = gallery.review(skip + count, doubts.value)[skip:]
    if not questions and doubts.generation != generation:  # an old queue has run out
        site.doubts.drop(where)
        doubts = site.doubts.get(where, generation, partial(gallery.doubts, where))
        questions = gallery.review(skip + count, doubts.value)[skip:]
    crops = gallery.crops(entry.id for each in questions for entry in (each.a, each.b))
    return Queue(questions, {id: len(own) for id, own in crops.items()})
