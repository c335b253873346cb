"""From footage to people, on drawn footage."""

from dataclasses import dataclass
from pathlib import Path

from resight.base.errors import require_extra
from resight.base.progress import note
from resight.base.types import StrPath
from resight.gallery.gallery import Gallery
from resight.reports.day import Report
from resight.workflows.report import report

SEED = 4
"""No two of its first twelve people look alike, so every machine counts the same."""


@dataclass(frozen=True)
class SiteDemo:
    gallery: Path
    page: Path
    """The report's file."""
    report: Report


def demo_site(out: StrPath = "resight-demo", people: int = 12) -> SiteDemo:
    """Draw footage of three cameras, index and link it, and report on it. Nothing is downloaded.

    The footage comes with its people's boxes, which stand in for a detector's.

    Args:
        out: The folder to work in.
        people: How many walk through the site.

    Example:
        >>> print(demo_site().page)  # doctest: +SKIP
    """
    require_extra("video", "av")
    from resight.video.generated import film_site

    folder = Path(out)
    note(f"1/3 Drawing {people} people who walk past three cameras.")
    recordings = film_site(folder, people, SEED)
    note("2/3 Tracking them, and telling who is who.")
    gallery = Gallery(folder / "site")
    gallery.add(recordings)
    gallery.link()
    note("3/3 Writing the report.")
    return SiteDemo(gallery.folder, folder / "day.html", report(gallery, folder / "day.html"))
