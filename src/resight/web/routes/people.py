"""Who was seen, and what the user says of them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from resight.gallery.browsing import Cards
from resight.gallery.entries import Entry, Filter
from resight.gallery.people import Person
from resight.web.served import Site, Where

routes = APIRouter()

Ids = Annotated[list[str], Field(min_length=1, max_length=10_000)]


@dataclass(frozen=True)
class Timeline:
    id: str | None
    """None for an entry that has no person yet."""
    name: str | None
    entries: list[Entry]
    """In time order."""
    visits: int

    @classmethod
    def of(cls, person: Person) -> "Timeline":
        return cls(person.id, person.name, person.entries, len(person.visits))


class Selection(BaseModel):
    ids: Ids


class Naming(Selection):
    person: str | None = Field(max_length=200)


class Renaming(BaseModel):
    person: str
    name: str | None


class Merging(BaseModel):
    people: Ids


class Judgement(BaseModel):
    a: str
    b: str
    same: bool | None


class Undoing(BaseModel):
    change: int | None = None


class Forgetting(BaseModel):
    """The entries that meet all that is given."""

    ids: Ids | None = None
    person: str | None = None
    expected: list[str] | None = None
    """The ids that the preview gave. If others would go, none does."""


@routes.get("/people")
def cards(
    site: Site,
    where: Where,
    name: str = "",
    page: Annotated[int, Query(ge=1, le=10**9)] = 1,
    size: Annotated[int, Query(ge=1, le=500)] = 36,
) -> Cards:
    """The people who were seen last come first. `name` is a part of a name or an id."""
    return site.gallery.cards(where, name, (page - 1) * size, size)


@routes.get("/people/{key:path}")
def person(site: Site, key: str) -> Timeline:
    """By name, by id, or by one of their entries."""
    own = site.gallery.entries(Filter(ids=[key]))
    if own and not own[0].linked:
        return Timeline(None, None, own, 0)
    return Timeline.of(site.gallery.person(key))


@routes.post("/people/name")
def name_person(site: Site, naming: Renaming) -> Timeline:
    """Given another's name, they become one person. A null name takes theirs away."""
    return Timeline.of(site.gallery.name_person(naming.person, naming.name))


@routes.post("/people/merge")
def merge(site: Site, merging: Merging) -> Timeline:
    return Timeline.of(site.gallery.merge(*merging.people))


@routes.post("/people/split")
def split(site: Site, selection: Selection) -> list[Timeline]:
    """These entries are someone other than the rest of their person."""
    return list(map(Timeline.of, site.gallery.split(selection.ids)))


@routes.post("/names", status_code=204)
def name_entries(site: Site, naming: Naming) -> None:
    site.gallery.name(naming.ids, (naming.person or "").strip() or None)


@routes.post("/judgements", status_code=204)
def judge(site: Site, judgement: Judgement) -> None:
    """Confirm or reject a match. A null `same` withdraws the judgement."""
    site.gallery.judge(judgement.a, judgement.b, judgement.same)


@routes.post("/undo")
def undo(site: Site, undoing: Undoing = Undoing()) -> dict[str, str]:
    """With a `change`, from /api/gallery, only if that is still the latest."""
    return {"undone": site.gallery.undo(undoing.change)}


@routes.post("/forget/preview")
def would_forget(site: Site, choice: Forgetting) -> list[Entry]:
    """Exactly the entries that would go. Nothing changes."""
    return site.gallery.would_forget(choice.person, ids=choice.ids)


@routes.post("/forget")
def forget(site: Site, choice: Forgetting) -> dict[str, int]:
    """Erase the entries for good."""
    count = site.gallery.forget(choice.person, ids=choice.ids, expected=choice.expected)
    return {"forgotten": count}
