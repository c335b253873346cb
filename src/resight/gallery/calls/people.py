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

        Example:
            >>> site.link(again=True).people
            12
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
        """Everyone who has an entry that passes the filter, each with all their entries.

        Args:
            where: Only the entries that pass this filter.
            limit: The most to return.

        Example:
            >>> [visit.camera for visit in site.people()[0].visits]
            ['entrance', 'yard', 'hall', 'entrance']
        """
        with self.store.reading() as db:
            if untimed := where.untimed(db):
                note(f"{untimed:,} entries have no known time, and were left out.")
            return read_people(db, where.condition(), limit)

    def cards(
        self, where: Filter = Filter(), name: str = "", skip: int = 0, count: int = 48
    ) -> Cards:
        """A page of people in brief, the latest seen first.

        Args:
            where: Only the entries that pass this filter.
            name: A part of a name or an id.
            skip: How many to pass over.
            count: The most to return.

        Example:
            >>> site.cards(Filter(cameras=["hall"])).total
            10
        """
        with self.store.reading() as db:
            return browsing.page_of_cards(db, where, name, skip, count)

    def latest(self, cameras: Collection[str], count: int = 12) -> dict[str, list[Card]]:
        """The people whom each of these cameras saw last, within a day."""
        with self.store.reading() as db:
            return browsing.latest_cards(db, cameras, count)

    def person(self, key: str) -> Person:
        """One person. An id from before a merge leads to the right one.

        Args:
            key: A name, an id, or the id of one of their entries.

        Example:
            >>> len(site.person("p1-6b8").tracks)
            4
        """
        with self.store.reading() as db:
            return read_people(db, ("e.person = ?", [find_person(db, key)]))[0]

    def timeline(self, entry: str) -> list[Entry]:
        """The entries of this one's person, in time order."""
        condition = "e.id = ? OR e.person = (SELECT person FROM entries WHERE id = ?)"
        with self.store.reading() as db:
            return sorted(read_entries(db, (condition, [entry] * 2)).values(), key=in_time_order)

    def name(self, ids: Sequence[str], person: str | None) -> None:
        """Say who is in some entries.

        Args:
            ids: Entries' ids.
            person: The name. None takes it away.

        Example:
            >>> first, second = site.person("p1-6b8").entries[:2]
            >>> site.name([first.id, second.id], "Ada")
        """
        with self.store.writing() as db:
            edits.name_entries(db, several(ids), person)

    def name_person(self, person: str, name: str | None) -> Person:
        """Name or rename a whole person. Given another's name, they become one with them.

        Args:
            person: Their name or id.
            name: None takes their name away.

        Example:
            >>> site.name_person("p1-6b8", "Ada").name
            'Ada'
        """
        with self.store.writing() as db:
            return read_people(db, numbered([edits.name_person(db, person, name)]))[0]

    def merge(self, *people: str) -> Person:
        """Say that these are one person. Each id goes on leading to them.

        Args:
            people: Two or more names or ids.

        Example:
            >>> site.merge("p1-6b8", "p9-195").id
            'p1-6b8'
        """
        with self.store.writing() as db:
            return read_people(db, numbered([edits.merge(db, people)]))[0]

    def split(self, ids: Sequence[str]) -> list[Person]:
        """Say that these entries are someone other than the rest of their person.

        Args:
            ids: Entries' ids.

        Example:
            >>> first, second = site.person("p1-6b8").entries[:2]
            >>> len(site.split([second.id])[0].entries)
            1
        """
        with self.store.writing() as db:
            return read_people(db, numbered(edits.split(db, several(ids))))

    def judge(self, a: str | Query, b: str, same: bool | None) -> None:
        """Record that two entries are one person, or two.

        A crop that was searched for is an entry for as long as it has a judgement or a name.

        Args:
            a: An entry's id.
            b: Another's.
            same: Whether they show one person. None withdraws the judgement.

        Example:
            >>> first, second = site.person("p1-6b8").entries[:2]
            >>> site.judge(first.id, second.id, True)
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
            >>> for question in site.review(3):
            ...     site.judge(question.a.id, question.b.id, same=question.joined)  # or your answer
        """
        doubts = self.doubts() if doubts is None else doubts
        with self.store.reading() as db:
            return list(islice(review.open_questions(db, doubts), count))

    def undo(self, change: int | None = None) -> str:
        """Take back the latest name, judgement, merge or split, and return which it was.

        Args:
            change: Only if this number, from `state().undo`, is still the latest change.

        Example:
            >>> ada = site.name_person("p1-6b8", "Ada")
            >>> site.undo()
            'name'
        """
        with self.store.writing() as db:
            return edits.undo(db, change)
