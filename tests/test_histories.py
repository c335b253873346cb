"""Random histories of a site, against a plain model of what must remain.

RESIGHT_HISTORIES sets how many are played, as a count or as FIRST-LAST.
"""

import os
import random
import shutil
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import pytest
from scenes import Walk, film, track_file

import resight
from resight import Filter, Gallery, ResightError, VideoSettings
from resight.gallery.catalogue import Catalogue

*FIRST, LAST = map(int, os.environ.get("RESIGHT_HISTORIES", "30").split("-"))
STEPS, NAMES = 24, ("Ada", "Benedict", "person-1")
SHORT, LONG = 0, 1


def walks(video):
    """Lane 2 is only in the longer form of a video, and lane 1 runs on into it."""
    lanes = ((0.1, 0.8), (0.1, 9), (1.4, 1.9))
    return [
        Walk((video + n) % 4, *span, 2 + 40 * n, 3, 2 + video, 56) for n, span in enumerate(lanes)
    ]


@pytest.fixture(scope="module")
def material(tmp_path_factory, people):
    """The bytes of each form of each item. Items 0 to 2 are videos, and the others pictures."""
    folder, forms = tmp_path_factory.mktemp("material"), {}
    for video in range(3):
        whole = film(
            folder / "v.h264", walks(video), 2, size=(128, 64), g=10, bf=0, sc_threshold=0
        ).read_bytes()
        forms[video] = [whole[: whole.rindex(b"\0\0\0\x01\x67")], whole]
    for item, path in enumerate(sorted(people.glob("query/*"))[:5], 3):
        forms[item] = [path.read_bytes()]
    return forms


class Impossible(Exception):
    """There is nothing to take this step on."""


class Site:
    """A sighting is an item and a lane. Each public method is a step that can happen."""

    def __init__(self, folder, material, models, rng):
        self.root, self.material, self.models, self.rng = folder, material, models, rng
        self.gallery = Gallery(folder / "gallery", models[0])
        self.gallery.create()
        self.files = {}  # path: item and form, on drives that are plugged in or not
        self.unplugged = set()
        self.indexed = {}  # path: item
        self.present, self.forgotten = set(), set()
        self.names, self.judgements, self.ids = {}, {}, {}
        self.earlier, self.erased_ids = [], set()
        self.crops, self.count = {}, 0
        for drive in "ab":
            (folder / drive).mkdir()
            (folder / drive / "notes").touch()
        for item in material:
            self._write(self._new_path(item), item, SHORT)
        self._number_tracks()

    # The files

    def _new_path(self, item):
        self.count += 1
        drive = self.rng.choice([d for d in "ab" if d not in self.unplugged])
        return self.root / drive / f"{self.count}.{'h264' if item < 3 else 'jpg'}"

    def _write(self, path, item, form):
        path.write_bytes(self.material[item][form])
        self.files[path] = item, form

    def _at_hand(self):
        return [path for path in self.files if path.parent.name not in self.unplugged]

    def _any(self, paths):
        if not paths:
            raise Impossible
        return self.rng.choice(paths)

    def _number_tracks(self):
        for video in range(3):
            track_file(
                self.root / f"{video}.txt", walks(video), 2, ids=self.rng.sample(range(9), 3)
            )

    def touch(self):
        os.utime(self._any(self._at_hand()), (0, self.rng.randrange(10**9)))

    def grow(self):
        path = self._any([p for p in self._at_hand() if self.files[p][0] < 3])
        self._write(path, self.files[path][0], LONG)

    def copy(self):
        item, form = self.files[self._any(self._at_hand())]
        self._write(self._new_path(item), item, form)

    def move(self):
        path = self._any(self._at_hand())
        target = self._new_path(self.files[path][0])
        self.files[path.rename(target)] = self.files.pop(path)

    def delete(self):
        path = self._any(self._at_hand())
        path.unlink()
        del self.files[path]

    def unplug(self):
        if self.unplugged:
            (self.root / "away").rename(self.root / self.unplugged.pop())
        else:
            self.unplugged.add(drive := self.rng.choice("ab"))
            (self.root / drive).rename(self.root / "away")

    # The gallery

    def _interrupted(self, work):
        """Sometimes Ctrl-C comes at a random statement, and the work is then done again."""
        if self.rng.random() < 0.3:
            left, run = [self.rng.randrange(40)], Catalogue.run

            def failing(db, *statement):
                left[0] -= 1
                if left[0] < 0:
                    raise KeyboardInterrupt
                return run(db, *statement)

            with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
                patch.setattr(Catalogue, "run", failing)
                return work()
        return work()

    def index(self):
        for path in self.rng.sample(self._at_hand(), min(4, len(self._at_hand()))):
            item, form = self.files[path]
            # Another file of tracks would make a copy a source of its own.
            is_known = any(key[0] == item for key in self.present) or item in self.indexed.values()
            tracks = self.root / f"{item}.txt" if item < 3 and not is_known else None
            self._interrupted(
                lambda p=path, t=tracks: self.gallery.add(p, video=VideoSettings(tracks=t))
            )
            if path not in self.indexed:  # it may have moved from where it is missing
                self.indexed = {p: n for p, n in self.indexed.items() if n != item or p.exists()}
            self.indexed[path] = item
            lanes = range(1) if item >= 3 else range(2 + form)
            self.present |= {(item, lane) for lane in lanes} - self.forgotten

    def track_anew(self):
        self._number_tracks()
        self.index()

    def prune(self):
        self._interrupted(self.gallery.prune)
        gone = [
            p for p in self.indexed if p not in self.files and p.parent.name not in self.unplugged
        ]
        on_disk = {item for p, item in self.indexed.items() if p.exists()}
        gone += [p for p, item in self.indexed.items() if not p.exists() and item in on_disk]
        self.indexed = {path: item for path, item in self.indexed.items() if path not in gone}
        self._remove({key for key in self.present if key[0] not in self.indexed.values()})

    def _remove(self, keys):
        self.present -= keys
        self.names = {key: name for key, name in self.names.items() if key not in keys}
        self.judgements = {pair: same for pair, same in self.judgements.items() if not pair & keys}
        self.ids = {key: id for key, id in self.ids.items() if key not in keys}
        self.earlier = [] if keys else self.earlier

    def another_model(self):
        self._interrupted(lambda model=self.rng.choice(self.models): self.gallery.move(model))

    def link(self):
        before, threshold = self.gallery.people(), self.rng.choice([None, None, 0.5])
        done = self._interrupted(lambda: self.gallery.link(threshold))
        for person in before:
            now = {entry.id for entry in self.gallery.person(person.id).entries}
            assert now & {entry.id for entry in person.entries}
        assert done.people == len(self.gallery.people())

    def _some(self, count):
        if len(self.present) < count:
            raise Impossible
        return self.rng.sample(sorted(self.present), count)

    def _said(self, change, keys):
        """A change may touch only what is said of these sightings. The rest is as it was."""
        before = dict(self.names), dict(self.judgements)
        try:
            change()
        except ResightError:
            return False
        self.earlier.append(before)
        entries = self._entries()
        self.names = {key: name for key, name in self.names.items() if key not in keys}
        self.judgements = {pair: same for pair, same in self.judgements.items() if not pair <= keys}
        for a, b in combinations(sorted(keys), 2):
            if (same := self.gallery.judged(entries[a].id).get(entries[b].id)) is not None:
                self.judgements[frozenset((a, b))] = same
        return True

    def _person_of(self, key):
        ids = {entry.id for entry in self.gallery.timeline(self.ids[key])}
        return {other for other, id in self.ids.items() if id in ids}

    def name(self):
        (key,), name = self._some(1), self.rng.choice([*NAMES, None])
        assert self._said(lambda: self.gallery.name([self.ids[key]], name), {key})
        self.names |= {key: name} if name else {}

    def judge(self):
        (a, b), same = self._some(2), self.rng.choice([True, False, None])
        names = dict(self.names)
        if self._said(lambda: self.gallery.judge(self.ids[a], self.ids[b], same), {a, b}):
            assert self.judgements.get(frozenset((a, b))) == same
            self.names = names
        else:
            assert same

    def merge(self):
        a, b = self._some(2)
        both, names = self._person_of(a) | self._person_of(b), dict(self.names)
        ids = [
            e.linked
            for e in self.gallery.entries(Filter(ids=[self.ids[a], self.ids[b]]))
            if e.linked
        ]
        if b not in self._person_of(a) and self._said(
            lambda: self.gallery.merge(self.ids[a], self.ids[b]), both
        ):
            self.names = names
            assert len({self.gallery.person(id).id for id in ids}) <= 1 or self._has_conflict(both)

    def split(self):
        (key,) = self._some(1)
        whole, names = self._person_of(key), dict(self.names)
        if self._said(lambda: self.gallery.split([self.ids[key]]), whole):
            assert self._person_of(key) & whole == {key} or self._has_conflict(whole)
            others_named = any(other in names for other in whole - {key})
            self.names = {k: name for k, name in names.items() if k != key or not others_named}

    def undo(self):
        self._any(self.earlier)
        self.names, self.judgements = self.earlier.pop()
        self.gallery.undo()

    def forget(self):
        (key,) = self._some(1)
        entry = self._entries()[key]
        if entry.linked and self.rng.random() < 0.6:
            going, choice = self._person_of(key), {"person": entry.linked}
            self.erased_ids.add(entry.linked)
        else:
            going, choice = {key}, {"ids": [entry.id]}
        assert {e.id for e in self.gallery.would_forget(**choice)} == {self.ids[k] for k in going}
        with suppress(ResightError):  # from the second try, if the first got far enough
            self._interrupted(lambda: self.gallery.forget(**choice))
        self.forgotten |= going
        self._remove(going)
        stored = b"".join(p.read_bytes() for p in self.gallery.folder.glob("store/crops/*"))
        others = {crop for k in self.present for crop in self.crops.get(k, ())}
        assert not any(crop in stored for k in going for crop in self.crops[k] - others)

    # The checks

    def _entries(self):
        entries = self.gallery.entries()
        ids = [entry.id for entry in entries]
        trails, crops, found = self.gallery.trails(ids), self.gallery.crops(ids), {}
        for entry in entries:
            if entry.track is None:
                key = next(n for n, forms in self.material.items() if forms == crops[entry.id]), 0
            else:
                left, top = trails[entry.id].boxes[0, :2]
                key = round(top - 2), round(left // 40)
            assert found.setdefault(key, entry) is entry
            self.crops.setdefault(key, set()).update(crops[entry.id])
        return found

    def _has_conflict(self, keys):
        """Whether the user's own words, as the gallery has them, contradict each other here."""
        entries, group = self._entries(), set(keys)
        key_of = {entry.id: key for key, entry in entries.items()}
        judged = {
            k: {key_of[id]: same for id, same in self.gallery.judged(e.id).items()}
            for k, e in entries.items()
        }
        while True:
            names = {entries[key].person for key in group} - {None}
            tied = {other for key in group for other, same in judged[key].items() if same}
            tied |= {key for key, entry in entries.items() if entry.person in names}
            if tied <= group:
                break
            group |= tied
        rejected = any(judged[a].get(b) is False for a, b in combinations(group, 2))
        together = any(a[0] == b[0] and 1 in (a[1], b[1]) for a, b in combinations(group, 2))
        return len(names) > 1 or rejected or together

    def check(self):
        entries = self._entries()
        assert entries.keys() == self.present
        for key, entry in entries.items():
            assert self.ids.setdefault(key, entry.id) == entry.id
            assert entry.linked not in self.erased_ids
        for key, name in self.names.items():
            assert (entries[key].person, entries[key].guess) == (name, False)
        for pair, same in self.judgements.items():
            a, b = (entries[key] for key in pair)
            assert self.gallery.judged(a.id)[b.id] == same
            is_one = a.linked is not None and a.linked == b.linked
            assert is_one == same or (same and self._has_conflict(pair))


WEIGHTS = dict(
    index=6, touch=1, grow=2, copy=1, move=2, delete=1, unplug=1, prune=2, track_anew=1, another_model=1,
    link=3, name=3, judge=3, merge=2, split=2, undo=1, forget=2,
)  # fmt: skip


@pytest.fixture(scope="module")
def models(embedder):
    return embedder, resight.load(
        next(Path(__file__).parent.glob("fixtures/format-1/gallery/model-*"))
    )


@pytest.mark.parametrize("seed", range(*FIRST, LAST))
def test_history(seed, tmp_path, material, models):
    rng = random.Random(seed)
    site = Site(tmp_path, material, models, rng)
    for step in ["index", "index", *rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)]:
        print(step)
        with suppress(Impossible):
            getattr(site, step)()
        site.check()
    shutil.rmtree(tmp_path)
