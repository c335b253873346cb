"""What answers to the review queue are worth: python -m benchmarks.review --help"""

import shutil
import tempfile
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import tyro

import resight
from benchmarks.harness import report
from resight.gallery.model_change import pooled
from resight.gallery.store import NewEntry
from resight.video import boxes
from resight.video.tracks import Trail


def from_pictures(site, samples, shots):
    """Each run of a person's pictures in one camera is a track. They pass three at a time."""
    gallery, rng, runs = resight.Gallery(site), np.random.default_rng(0), defaultdict(list)
    gallery.create()
    for sample, vector in zip(samples, gallery.embedder.embed([each.path for each in samples])):
        runs[sample.camera, sample.person].append(vector)
    tracks = [
        (camera, person, np.array(own[first : first + shots]))
        for (camera, person), own in runs.items()
        for first in range(0, len(own), shots)
    ]
    trail = Trail(np.array([1, 2]), np.array([0.0, 1.0]), np.array([[0, 0, 9, 20]] * 2))
    truth, new, sources, passing = {}, [], {}, defaultdict(lambda: [[]])
    with gallery.store.writing() as db:
        for number in rng.permutation(len(tracks)).tolist():
            camera, truth[str(number)], vectors = tracks[number]
            if camera not in sources:
                sources[camera] = db.insert("sources", is_video=True, path=camera)
            groups = passing[camera]
            if len(groups[-1]) == 3 or truth[str(number)] in groups[-1]:
                groups.append([])
            groups[-1].append(truth[str(number)])
            vector, steadiness = pooled(vectors)
            cells = {"id": str(number), "source": sources[camera], "track": number}
            cells |= {"start": 9 * len(groups), "end": 9 * len(groups) + 1}
            new.append(NewEntry(cells | {"steadiness": steadiness}, vector, (), trail))
        db.add_entries(new)
    return truth


def from_sequence(site, folder, detector):
    """A MOT sequence, through the detector. A track is whoever most of its boxes lie on."""
    gallery, truth = resight.Gallery(site), {}
    gallery.add(folder, video=resight.VideoSettings(detector=detector))
    rows = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    rows = rows[rows[:, 6] > 0]
    rows[:, 4:6] += rows[:, 2:4]
    for id, trail in gallery.trails([entry.id for entry in gallery.entries()]).items():
        votes = Counter()
        for frame, box in zip(trail.frames, trail.boxes):
            own = rows[rows[:, 0] == frame]
            votes.update(own[boxes.overlap(own[:, 2:6], box) > 0.5, 1].tolist())
        if votes:
            truth[id] = votes.most_common(1)[0][0]
    return truth


def quality(gallery, truth):
    """B-cubed F1: for each track, how pure its person is, and how whole."""
    pairs = [(entry.linked, truth[entry.id]) for entry in gallery.entries() if entry.id in truth]
    both, (found, true) = Counter(pairs), map(Counter, zip(*pairs))
    pure = np.mean([both[pair] / found[pair[0]] for pair in pairs])
    whole = np.mean([both[pair] / true[pair[1]] for pair in pairs])
    return 200 * pure * whole / (pure + whole)


def from_queue(gallery, truth, rng):
    """The queue is made once. A question about a track that shows nobody is skipped."""
    doubts = [each for each in gallery.doubts() if each.a in truth and each.b in truth]
    while questions := gallery.review(1, doubts):
        yield questions[0].a.id, questions[0].b.id


def at_random(gallery, truth, rng):
    pairs = list(combinations(truth, 2)) if len(truth) < 100 else None
    while True:
        yield pairs[rng.integers(len(pairs))] if pairs else rng.choice(list(truth), 2, False)


def among_matches(gallery, truth, rng):
    """A random track and one of its ten best matches, as someone who browses would judge."""
    while True:
        a = rng.choice(list(truth))
        found = gallery.search_vector(gallery.vectors([a])[0], 11)
        yield a, rng.choice([match.id for match in found if match.id in truth and match.id != a])


def answered(site, truth, ask, answers, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        gallery = resight.Gallery(shutil.copytree(site, Path(folder, "site")))
        for _, (a, b) in zip(range(answers), ask(gallery, truth, np.random.default_rng(seed))):
            try:
                gallery.judge(a, b, truth[a] == truth[b])
            except resight.ResightError:  # one person with two tracks at once
                continue
        return quality(gallery, truth)


def compare(what, site, truth, answers):
    gallery = resight.Gallery(site)
    gallery.link()
    chance = [
        np.mean([answered(site, truth, ask, answers, seed) for seed in range(5)])
        for ask in (at_random, among_matches)
    ]
    report(
        f"{what}: {len(truth):,} tracks of {len(set(truth.values()))} people",
        f"F1 {quality(gallery, truth):.1f}; after {answers} answers from the queue "
        f"{answered(site, truth, from_queue, answers):.1f}, of random pairs {chance[0]:.1f}, "
        f"of random near matches {chance[1]:.1f}",
    )


def main(
    sets: tuple[Path, ...] = (),
    sequences: tuple[Path, ...] = (),
    detector: Path | None = None,
    people: int = 150,
    shots: int = 2,
    answers: int = 50,
) -> None:
    """Link, answer from the ground truth, and score who is who.

    Args:
        sets: Labelled data sets. The last test people of each are taken.
        sequences: MOT sequence folders.
        shots: Pictures in a track.
    """
    with tempfile.TemporaryDirectory() as work:
        for folder in sets:
            data, site = resight.read_dataset(folder), Path(work, folder.name)
            chosen = set(sorted({each.person for each in data.query})[-people:])
            samples = sorted({s for s in data.query + data.gallery if s.person in chosen})
            compare(folder.name, site, from_pictures(site, samples, shots), answers)
        for folder in sequences:
            site = Path(work, folder.name)
            compare(folder.name, site, from_sequence(site, folder, detector), answers)


if __name__ == "__main__":
    tyro.cli(main)
