"""Linking tracks into people, and what the user says of them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from resight.base.errors import require
from resight.base.progress import note
from resight.gallery import browsing, edits, review
from resight.gallery.browsing import Card, Cards
from resight.gallery.calls.opening import Duration, Opened, several
from resight.gallery.entries import (
    Entry,
    Filter,
    duration,
    in_time_order,
    numbered,
    read_entries,
)
from resight.gallery.linking import Linked, Rules, count_waiting, link_new
from resight.gallery.people import Person, find_person, read_people
from resight.gallery.queries import Query, keep_query
from resight.gallery.review import Doubt, Question


class People(Opened):
    def link(
        self,
        threshold: float | None = None,
        exclusive: bool = False,
        within: Duration = "1d",
        again: bool = False,
    ) -> Linked:
        """Join new tracks to people, or make people of them. Nobody's id changes.

        Args:
            threshold: The least score that joins tracks. By default the gallery's tracks set it.
            exclusive: The cameras' views do not overlap, so nobody is in two at once.
            within: The longest stretch of time that someone without a name is followed over.
            again: Make every guess again, as happens when the other arguments change.
        """
        require(threshold is None or -1 <= threshold <= 1, "The threshold is a score from -1 to 1.")
        rules = Rules(threshold, exclusive, duration(within))
        with self.store.writing() as db:
            done = link_new(db, rules, again, self._calibration(db))
            db.revise()
        if done.threshold is None:
            note("The gallery has no tracks to link. Add videos with resight index.")
        else:
            note(f"The threshold is {done.threshold:.3f}. It rests on {done.basis}.")
        return done

    def link_pending(self, everything: bool = False) -> None:
        """`link` under the rules of its last run, if any track has no person yet.

        With `everything`, also if a live camera's tracks have had only its first guesses.
        """
        with self.store.reading() as db:
            if not count_waiting(db, everything):
                return
        with self.store.writing() as db:
            if count_waiting(db):  # a camera's second thoughts come all day long
                db.revise()
            link_new(db, Rules.last(db), False, self._calibration(db))

    def people(self, where: Filter = Filter(), limit: int | None = None) -> list[Person]:
        """Everyone who has an entry that passes the filter, each with all their entries."""
        with self.store.reading() as db:
            if untimed := where.untimed(db):
                note(f"{untimed:,} entries have no known time, and were left out.")
            return read_people(db, where.condition(), limit)

    def cards(
        self, where: Filter = Filter(), name: str = "", skip: int = 0, count: int = 48
    ) -> Cards:
        """A page of people in brief, the latest seen first. `name` is a part of a name or id."""
        with self.store.reading() as db:
            return browsing.page_of_cards(db, where, name, skip, count)

    def latest(self, cameras: Collection[str], count: int = 12) -> dict[str, list[Card]]:
        """The people whom each of these cameras saw last, within a day."""
        with self.store.reading() as db:
            return browsing.latest_cards(db, cameras, count)

    def person(self, key: str) -> Person:
        """The person with this name or id. An id from before a merge leads to the right one."""
        with self.store.reading() as db:
            return read_people(db, ("e.person = ?", [find_person(db, key)]))[0]

    def timeline(self, entry: str) -> list[Entry]:
        """The entries of this one's person, in time order."""
        condition = "e.id = ? OR e.person = (SELECT person FROM entries WHERE id = ?)"
        with self.store.reading() as db:
            return sorted(read_entries(db, (condition, [entry] * 2)).values(), key=in_time_order)

    def name(self, ids: Sequence[str], person: str | None) -> None:
        """Say who is in these entries. None takes the name away."""
        with self.store.writing() as db:
            edits.name_entries(db, several(ids), person)

    def name_person(self, person: str, name: str | None) -> Person:
        """Name or rename a whole person. Given another's name, they become one with them."""
        with self.store.writing() as db:
            return read_people(db, numbered([edits.name_person(db, person, name)]))[0]

    def merge(self, *people: str) -> Person:
        """Say that these are one person. Each id goes on leading to them."""
        with self.store.writing() as db:
            return read_people(db, numbered([edits.merge(db, people)]))[0]

    def split(self, ids: Sequence[str]) -> list[Person]:
        """Say that these entries are someone other than the rest of their person."""
        with self.store.writing() as db:
            return read_people(db, numbered(edits.split(db, several(ids))))

    def judge(self, a: str | Query, b: str, same: bool | None) -> None:
        """Record that two entries are one person, or two. None withdraws that.

        A crop that was searched for is an entry for as long as it has a judgement or a name.
        """
        with self.store.writing() as db:
            if isinstance(a, Query):
                keep_query(db, a, self._embedder_for(db.setting("model")))
            edits.judge(db, a if isinstance(a, str) else a.id, b, same)

    def doubts(self, where: Filter = Filter()) -> list[Doubt]:
        """The guesses that `link` is least sure of, among the latest 20,000 tracks that pass."""
        with self.store.reading() as db:
            return review.find_doubts(db, where.condition(), self._calibration(db))

    def review(self, count: int = 10, doubts: Iterable[Doubt] | None = None) -> list[Question]:
        """The pairs of tracks that are most worth a look.

        Args:
            count: The most questions.
            doubts: Those from `doubts`, which serve many calls. What is settled is left out.

        Example:
            >>> for question in site.review(5):
            ...     site.judge(question.a.id, question.b.id, ask(question))
        """
        doubts = self.doubts() if doubts is None else doubts
        with self.store.reading() as db:
            return list(islice(review.open_questions(db, doubts), count))

    def undo(self, change: int | None = None) -> str:
        """Take back the latest name, judgement, merge or split, and return which it was.

        With the number of a `change`, from `state`, only if that is still the latest.
        """
        with self.store.writing() as db:
            return edits.undo(db, change)
