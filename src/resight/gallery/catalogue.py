"""The SQLite file that says what a gallery holds. Its tables are in schema.sql."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from resight.base.types import Array

FILE = "catalogue.sqlite"
LISTED = "(SELECT value FROM json_each(?))"
"""SQL for a list of any length. Its parameter is `listed(values)`."""


def listed(values: Iterable[int | str] | Array) -> str:
    return json.dumps(values.tolist() if isinstance(values, np.ndarray) else list(values))


class Catalogue:
    """One connection, used by one thread."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, (folder / FILE).absolute()
        mode = "rw"
        if not os.access(folder, os.W_OK):
            # Reading with a log takes files that a read-only folder has only during a write.
            mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
        self.connection = sqlite3.connect(
            f"{path.as_uri()}?mode={mode}", timeout=60, isolation_level=None, uri=True
        )
        self.execute = self.connection.execute
        self.execute("PRAGMA temp_store = MEMORY")

    @staticmethod
    def create(folder: Path) -> None:
        schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
        connection = sqlite3.connect(folder / FILE)
        try:
            connection.executescript(f"BEGIN; {schema} COMMIT; PRAGMA journal_mode = WAL")
        finally:
            connection.close()

    def close(self) -> None:
        self.connection.close()

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.execute(query, values).fetchall()

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.execute(query, values)]

    def value(self, query: str, *values: Any) -> Any:
        """The first cell, or None."""
        row = self.execute(query, values).fetchone()
        return row and row[0]

    def numbers(self, query: str, *values: Any) -> Array:
        """A column called `number`, several times faster than row by row."""
        text = self.value(f"SELECT group_concat(number) FROM ({query})", *values)
        return np.fromstring(text or "", np.int64, sep=",")

    def run(self, statement: str, *values: Any) -> int:
        """Returns the number of rows that changed."""
        return self.execute(statement, values).rowcount

    def run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(statement, rows)

    def insert(self, table: str, **cells: Any) -> int:
        marks = ", ".join("?" * len(cells))
        statement = f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({marks})"
        return self.execute(statement, tuple(cells.values())).lastrowid or 0

    def update(self, table: str, number: int, **cells: Any) -> None:
        changes = ", ".join(f"{name} = ?" for name in cells)
        self.run(f"UPDATE {table} SET {changes} WHERE number = ?", *cells.values(), number)

    def setting(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM settings WHERE key = ?", key) or "null")

    def set(self, **settings: Any) -> None:
        rows = ((key, json.dumps(value)) for key, value in settings.items())
        self.run_each("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
