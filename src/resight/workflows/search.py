"""Searching a gallery with files, and the forms that the results take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from resight.base import errors
from resight.base.errors import option, require
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.own import list_files
from resight.data.pictures import Picture, crop, open_picture
from resight.data.tables import to_csv
from resight.gallery.entries import Entry, Filter
from resight.gallery.gallery import Gallery
from resight.gallery.searching import Matches, overall_verdict
from resight.metrics.thresholds import Verdict

Box = Sequence[float]
COLUMNS = ("score", "verdict", "person", "linked", "camera", "time", "track", "start", "path", "id")


@dataclass(frozen=True)
class Result:
    query: str
    pictures: list[Picture]
    box: Box | None
    matches: Matches
    site_wide: bool
    """Whether an adapted model lacked statistics for the query's camera."""
    judged: dict[str, bool] = field(default_factory=dict)
    """What the user said of the matches."""

    @property
    def verdict(self) -> Verdict | None:
        return overall_verdict(self.matches)

    @property
    def basis(self) -> str:
        """What the verdicts rest on, and what a filter on time could not judge."""
        found, sentences = self.matches, []
        if found.threshold is not None:
            sentences.append(
                f"The threshold is {found.threshold:.3f}, for {found.searched:,} entries searched; "
                "it rises with their number."
            )
        if confirmed := sum(self.judged.values()):
            sentences.append(
                f"Scores are means over the query and {confirmed} confirmed match(es)."
            )
        if found.untimed:
            sentences.append(f"{found.untimed:,} entries have no known time, and were left out.")
        return " ".join(sentences)

    def as_dict(self) -> dict[str, Any]:
        values = {"query": self.query, "box": self.box, "verdict": self.verdict}
        values |= {
            name: getattr(self.matches, name) for name in ("threshold", "searched", "untimed")
        }
        return values | {"site_wide": self.site_wide, "matches": list(map(as_dict, self.matches))}


def as_dict(entry: Entry) -> dict[str, Any]:
    return vars(entry) | {"time": entry.time and entry.time.isoformat(timespec="milliseconds")}


def search_files(
    gallery: Gallery,
    paths: StrPath | Iterable[StrPath],
    top: int = 10,
    *,
    camera: str | None = None,
    where: Filter = Filter(),
    together: bool = False,
    box: Box | None = None,
    detector: StrPath | bool | None = None,
) -> list[Result]:
    """A result for each picture.

    Args:
        gallery: The gallery to search.
        paths: Pictures or folders.
        top: The number of matches.
        camera: The queries' own camera.
        where: Only the entries that pass this filter.
        together: The pictures show one person, and make one query.
        box: The person in each picture: left, top, right, bottom.
        detector: Search for each person whom this detector finds. True is the gallery's own.

    Example:
        >>> search_files(site, "person.jpg")[0].matches[0].linked
        'p1-6b8'
    """
    gallery.store.require()
    found = [sample.path for sample in list_files(paths)]
    require(found, "There are no pictures under those paths.")
    require(
        not (detector and (box or together)), "--detect goes with neither --box nor --together."
    )
    queries: list[tuple[str, Box | None]] = [(path, box) for path in found]
    if detector:
        from resight.video.detect import detect_people

        name = gallery.detector if detector is True else detector
        queries = [(p, b) for p in found for b in detect_people(p, name, device=gallery.device)]
        for path in set(found) - {path for path, _ in queries}:
            note(f"Nobody was detected in {path}.")
    elif not box and _is_whole_frame(found[0]):
        ways = f"{'--detect' if errors.on_command_line else 'detector=True'} or {option('box')}"
        note(f"{found[0]} looks like a whole frame. To search for someone in it, give {ways}.")
    pictures: list[Picture] = [path if own is None else crop(path, own) for path, own in queries]
    embedder = gallery.embedder
    site_wide = embedder.is_site_wide(camera)
    if together:
        matches = gallery.search(pictures, top, camera=camera, where=where)
        return [Result(", ".join(found), pictures, box, matches, site_wide)]
    return [
        Result(path, [picture], own, gallery.search_vector(vector, top, where), site_wide)
        for (path, own), picture, vector in zip(queries, pictures, embedder.embed(pictures, camera))
    ]


def _is_whole_frame(path: str) -> bool:
    width, height = open_picture(path).size
    return width > max(1.2 * height, 400)


def results_csv(results: Sequence[Result]) -> str:
    rows = (
        (result.query, rank, *map(as_dict(match).get, COLUMNS))
        for result in results
        for rank, match in enumerate(result.matches, 1)
    )
    return to_csv(("query", "rank", *COLUMNS), rows)


def write_contact_sheet(gallery: Gallery, results: Sequence[Result], out: StrPath) -> None:
    from resight.reports.pages import write_page

    crops = gallery.crops({match.id for result in results for match in result.matches})
    write_page(out, "matches.html", results=results, crops=crops)
