"""All cameras' stays and the people behind them, kept in step with the gallery."""

import threading
import time
from collections.abc import Sequence

from resight.base.files import Busy
from resight.base.progress import note
from resight.gallery.linking import Rules
from resight.gallery.store import Session, Store, StoreError
from resight.live import ledger, matching
from resight.live.ledger import Draft
from resight.live.memory import Known, Memory
from resight.live.score_scale import Scale
from resight.live.stays import CLEAR, Stay
from resight.live.view import View
from resight.spec.model import Model
from resight.video.frame import Frame

SAVE_EVERY, CHECK_EVERY = 15.0, 0.25
"""Seconds between storing the open stays, and between looks for others' changes."""
WAIT = 0.05
"""Seconds that a camera waits for another writer. After that, it tries with a later frame."""


class Roster:
    """`lock` guards all that is in memory. One thread at a time uses the gallery, outside it."""

    def __init__(self, store: Store, model: Model, within: float) -> None:
        self.lock, self.scale = threading.RLock(), Scale()
        self._store, self._model = store, model.fingerprint
        self._views: dict[str | None, View] = {}
        self._unsaved: dict[Stay, None] = {}
        """Decided stays that are open, or closed and not yet stored as such."""
        self._using_store = threading.Lock()
        self._check_at = self._save_at = self._retry_at = 0.0
        self._busy_since: float | None = None
        with store.reading() as db:
            self._generation = db.setting("generation")
            self._memory = Memory.read(db, min(within, db.setting("retention") or within))
            self._exclusive = Rules.last(db).exclusive
            self._memory.teach(self.scale, db)

    @property
    def views(self) -> list[View]:
        with self.lock:
            return list(self._views.values())

    def view(self, camera: str | None) -> View:
        with self.lock:
            return self._views.get(camera) or self._views.setdefault(camera, View(camera))

    def advance(self, view: View, frame: Frame) -> None:
        were_open = list(view.open.values())
        view.advance(frame)
        self._decide(view, [stay for stay in were_open if stay.is_closed])

    def decide(self, view: View) -> None:
        for stay in view.open.values():
            if stay.person:  # which takes in a long stay's sequel, and each new look
                self._unsaved.setdefault(stay)
        present = [stay for stay in view.open.values() if view.scene and stay.end == view.scene.now]
        self._decide(view, present)

    def _decide(self, view: View, stays: Sequence[Stay]) -> None:
        asking = [stay for stay in stays if not stay.is_decided and stay.looks and not stay.doubts]
        if not asking:
            return
        self.scale.refit()
        others = [stay for stay in view.stays if stay.scene is asking[0].scene]
        options = [
            matching.options_for(stay, others, self._elsewhere(stay), self._memory, self.scale)
            for stay in asking
        ]
        matching.decide(asking, options)
        for stay in (stay for stay in asking if stay.is_decided):
            self._unsaved[stay] = None
            for other in others:
                if other is not stay and stay.person and other.person == stay.person:
                    view.close(other)
            self._learn_from(stay, others)

    def _elsewhere(self, stay: Stay) -> set[str]:
        if not self._exclusive:
            return set()
        since = stay.scene.began + stay.start
        return {
            other.person
            for view in self._views.values()
            for other in view.stays
            if other.person and view.camera != stay.scene.camera
            if other.scene.began + other.end >= since
        }

    def _learn_from(self, stay: Stay, others: Sequence[Stay]) -> None:
        camera = stay.scene.camera
        if stay.clarity < CLEAR or (stay.person and self._memory.has_seen(stay.person, camera)):
            return
        self.scale.learn_person((camera, stay.vector))
        for other in others:
            is_company = other is not stay and other.end >= stay.start and other.is_decided
            if is_company and other.clarity >= CLEAR and other.looks:
                self.scale.learn_strangers((camera, stay.vector), (camera, other.vector))

    # The gallery

    def catch_up(self, at_once: bool) -> None:
        """Take in what others have named, merged, split, added or forgotten."""
        due = self._check_at - CHECK_EVERY * at_once
        if time.monotonic() >= due and self._using_store.acquire(blocking=False):
            try:
                with self._store.reading() as db:
                    self._catch_up(db)
            finally:
                self._using_store.release()

    def _catch_up(self, db: Session) -> None:
        pause = CHECK_EVERY
        if (generation := db.setting("generation")) != self._generation:
            if db.setting("model") != self._model:
                raise StoreError(f"{self._store.folder} moved to another model. Start again.")
            began = time.monotonic()
            memory = Memory.read(db, self._memory.within)
            with self.lock:
                self._memory, self._generation = memory, generation
                stays = {*self._unsaved, *(s for v in self._views.values() for s in v.stays)}
                self._adopt(db, list(stays))
            # A large gallery that changes all the time must not take all the time.
            pause += max(0, 10 * (time.monotonic() - began) - 0.5)
        self._check_at = time.monotonic() + pause

    def _adopt(self, db: Session, stays: Sequence[Stay]) -> None:
        """The gallery's rule has the last word on who each stored stay is."""
        targets = [stay.match.entry for stay in stays if stay.match and not stay.stored_looks]
        people = ledger.people_of(db, [*targets, *(stay.entry for stay in stays)])
        waiting = {stay.entry: stay for stay in stays if not stay.stored_looks}
        for stay in sorted(stays, key=lambda stay: stay.scene.began + stay.start):
            stay.candidates = None
            if stay.stored_looks:
                stay.person = people.get(stay.entry)
            elif stay.match:  # recognised, and not yet stored
                target = waiting.get(stay.match.entry)
                stay.person = target.person if target else people.get(stay.match.entry)
            if (stay.stored_looks or stay.match) and stay.person is None:
                stay.is_forgotten, stay.doubts = True, []
                self._unsaved.pop(stay, None)

    def save(self) -> None:
        """Store new people at once, since the gallery gives their ids, and the rest at times."""
        with self.lock:
            urgent = any(not stay.stored_looks or stay.is_closed for stay in self._unsaved)
            due = self._retry_at if urgent else self._save_at
            if not self._unsaved or time.monotonic() < due:
                return
        if self._using_store.acquire(timeout=WAIT):
            try:
                self._write(WAIT)
            except Busy:
                self._tell_of_waiting()
                self._retry_at = self._save_at = time.monotonic() + 10 * WAIT
            finally:
                self._using_store.release()

    def _tell_of_waiting(self) -> None:
        self._busy_since = self._busy_since or time.monotonic()
        if time.monotonic() - self._busy_since > SAVE_EVERY:
            note(f"Another process is writing to {self._store.folder}. New people wait for ids.")
            self._busy_since = float("inf")

    def close(self, views: Sequence[View], wait: bool) -> None:
        for view in views:
            with view.lock, self.lock:
                were_open = list(view.open.values())
                view.close_all()
                self._decide(view, were_open)
        if not wait:
            self.save()
            return
        with self._using_store:
            try:
                if self._unsaved:
                    self._write(5)
            except Busy:
                note(f"Waiting for another process to finish writing to {self._store.folder}.")
                self._write(3600)

    def _write(self, wait: float) -> None:
        with self._store.writing(self._model, wait) as db:
            self._catch_up(db)
            with self.lock:
                drafts = [Draft.of(stay) for stay in self._unsaved]
            unlinked = ledger.write_drafts(db, drafts)
        with self._store.reading() as db, self.lock:
            # Where a match has expired meanwhile, the memory is out of date.
            self._generation += not unlinked
            self._busy_since = None
            for stay in unlinked:
                stay.match = None
            for draft in drafts:
                if draft.has_new_crops:
                    draft.stay.stored_looks = len(draft.looks)
                if draft.is_closed:
                    del self._unsaved[draft.stay]
            self._adopt(db, [draft.stay for draft in drafts])
            for stay in (draft.stay for draft in drafts):
                if stay.person and stay.clarity >= CLEAR:
                    known = Known(stay.entry, stay.person, stay.scene.camera)
                    self._memory.put(known, stay.vector, stay.scene.began + stay.end)
        self._save_at = time.monotonic() + SAVE_EVERY
