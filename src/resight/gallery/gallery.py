"""The gallery as users call it."""

from resight.gallery.calls.changing import Changing
from resight.gallery.calls.opening import Duration
from resight.gallery.calls.people import People
from resight.gallery.calls.reading import Reading
from resight.gallery.people import Person, read_people


class Gallery(Changing, Reading, People):
    """Pictures and tracks, and the people in them. The first `add` makes the folder.

    A gallery keeps its own copy of its model, and uses that unless the same one is given.
    It may be shared between threads, and other processes may use the folder meanwhile.

    Args:
        folder: Where it lies.
        model: The model of a new gallery. The default is the built-in one.
        device: cpu, cuda, cuda:N or mps. The default is the best here.

    Example:
        >>> site = Gallery("site")
        >>> len(site)
        35
    """


def link(
    gallery: Gallery,
    threshold: float | None = None,
    exclusive: bool = False,
    within: Duration = "1d",
    again: bool = False,
) -> list[Person]:
    """`Gallery.link`, and then everyone who has a track.

    Args:
        gallery: The gallery.
        threshold: The least score that joins tracks. By default the gallery's tracks set it.
        exclusive: The cameras' views do not overlap, so nobody is in two at once.
        within: The longest stretch of time that someone without a name is followed over.
        again: Make every guess again.

    Example:
        >>> len(link(site))
        12
    """
    gallery.link(threshold, exclusive, within, again)
    with gallery.store.reading() as db:
        return read_people(db, ("e.track NOT NULL", []))
