"""The pictures and recordings under some paths."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from resight.base.errors import ResightError, option
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.own import Folders, list_files
from resight.data.pictures import SUFFIXES, suffix
from resight.gallery.entries import stored_path
from resight.gallery.sources import Found
from resight.video.folders import looks_like_frames, sequence_of
from resight.video.settings import BOX_SUFFIXES, VIDEO_SUFFIXES


class NothingFound(ResightError):
    pass


class Findings(NamedTuple):
    pictures: list[Found]
    videos: list[Found]
    passed_over: dict[str, int]
    skipped: dict[str, str]


def find(
    paths: Iterable[tuple[StrPath, str | None]],
    folders: Folders | None,
    person: str | None,
    frames: bool | None,
) -> Findings:
    """Each file once, under the same name however it was reached. A path has its camera."""
    found, rest, skipped = dict[str, Found](), list[str](), dict[str, str]()
    real = lru_cache(maxsize=1024)(os.path.realpath)
    for given, camera in paths:
        root = os.path.realpath(given) if os.path.isdir(given) else stored_path(given, real)
        for sample in list_files(given, folders, camera, None, skipped):
            path, kind = stored_path(sample.path, real), suffix(sample.path)
            if path != root and kind not in SUFFIXES and kind not in VIDEO_SUFFIXES:
                rest.append(path)
            elif path != path.encode(errors="replace").decode():
                skipped[path] = "its name is not UTF-8"
            else:
                root = root.encode(errors="replace").decode()
                found[path] = Found(
                    path, root, sample.camera, person or sample.person, bool(person)
                )
    videos = [each for each in found.values() if suffix(each.path) in VIDEO_SUFFIXES]
    by_folder = defaultdict(list)
    for each in found.values():
        if suffix(each.path) not in VIDEO_SUFFIXES:
            by_folder[os.path.dirname(each.path)].append(each)
    pictures = []
    for folder, members in by_folder.items():
        if _holds_frames(folder, members, frames):
            path = sequence_of(folder) or folder
            note(f"{path} is read as a video's frames. For crops, give {option('frames', False)}.")
            videos.append(members[0]._replace(path=path))
        else:
            pictures += members
    clips = {os.path.splitext(each.path)[0] for each in videos}
    others = Counter(suffix(path) or "no suffix" for path in rest if not _has_boxes(path, clips))
    kinds = ", ".join(f"{count} {kind}" for kind, count in others.most_common(8))
    if not found and not skipped:
        only = f", only {kinds}" if kinds else ""
        raise NothingFound(f"There are no pictures or videos under those paths{only}.")
    if others:
        note(f"Passed over, as neither pictures nor videos: {kinds}.")
    return Findings(pictures, videos, dict(others), skipped)


def _has_boxes(path: str, clips: set[str]) -> bool:
    """Whether it is named to be read with the clip beside it. That clip's note says if it was."""
    return suffix(path) in BOX_SUFFIXES and os.path.splitext(path)[0] in clips


def _holds_frames(folder: str, members: list[Found], frames: bool | None) -> bool:
    if frames is False or any(each.path == each.root for each in members):
        return False
    if frames or sequence_of(folder):
        return True
    # Photographs of one person are often numbered and alike too.
    return not members[0].person and looks_like_frames([each.path for each in members])
