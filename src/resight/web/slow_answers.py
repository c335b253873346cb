"""Answers that take long on a large gallery, kept while fresher ones are worked out."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass

QUICK = 0.1
"""Seconds of work that are simply done again."""
REST = 10
"""Slower work is done again only after a rest of so many times its length."""
MOST = 16


@dataclass(frozen=True)
class Answer[T]:
    value: T
    generation: int
    """The gallery's, when the work began."""
    began: float
    seconds: float

    @property
    def is_slow(self) -> bool:
        return self.seconds > QUICK


class Kept[T]:
    def __init__(self) -> None:
        self._answers: dict[Hashable, Answer[T]] = {}
        self._working: dict[Hashable, Future[Answer[T]]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, generation: int, work: Callable[[], T]) -> Answer[T]:
        """Only the first call for a key waits for slow work."""
        with self._lock:
            last = self._answers.get(key)
            if last and last.generation == generation:
                return last
            if last and last.is_slow:
                if time.time() > last.began + REST * last.seconds:
                    self._start(key, generation, work)
                return last
            working = self._start(key, generation, work)
        return working.result()

    def has(self, key: Hashable) -> bool:
        return key in self._answers

    def prepare(self, key: Hashable, generation: int, work: Callable[[], T]) -> bool:
        """Begin the work, and return whether it was done at once."""
        with self._lock:
            working = self._start(key, generation, work)
        return bool(wait([working], QUICK / 2).done)

    def drop(self, key: Hashable) -> None:
        with self._lock, suppress(KeyError):
            del self._answers[key]

    def _start(self, key: Hashable, generation: int, work: Callable[[], T]) -> Future[Answer[T]]:
        if key not in self._working:
            self._working[key] = Future()
            threading.Thread(target=self._work, args=(key, generation, work), daemon=True).start()
        return self._working[key]

    def _work(self, key: Hashable, generation: int, work: Callable[[], T]) -> None:
        began = time.time()
        try:
            answer = Answer(work(), generation, began, time.time() - began)
        except Exception as error:  # the next caller tries again, and gets to see it
            with self._lock:
                self._answers.pop(key, None)
                self._working.pop(key).set_exception(error)
            return
        with self._lock:
            others = [each for each in self._answers.items() if each[0] != key]
            self._answers = dict(others[1 - MOST :]) | {key: answer}
            self._working.pop(key).set_result(answer)
