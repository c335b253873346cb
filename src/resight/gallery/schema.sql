-- A gallery's catalogue. Times are seconds since 1970, and `start` and `end` seconds into a video.

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;  -- values are JSON

-- What was seen ----------------------------------------------------------------------------------

-- A picture or a recording.
CREATE TABLE sources (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    is_video INTEGER NOT NULL,
    path TEXT,                            -- where it was last found
    root TEXT,                            -- the folder or file that was given to `add`
    camera TEXT,
    time REAL,
    typed_time INTEGER DEFAULT 0,
    label TEXT,                           -- the name that indexing was last given, or '' if forgotten
    outdated INTEGER DEFAULT 0,           -- kept only for what the user said of it
    recipe TEXT,                          -- how its tracks were made
    seconds REAL DEFAULT 0,
    settled REAL DEFAULT 0,               -- every track that begins earlier is stored
    finished INTEGER DEFAULT 0,
    head TEXT,                            -- digests of its first frame, and of its first `pieces`
    footage TEXT,
    pieces INTEGER
);
CREATE INDEX sources_by_head ON sources (head) WHERE head IS NOT NULL;
CREATE INDEX outdated_sources ON sources (outdated) WHERE outdated;
CREATE INDEX videos_by_end ON sources (time + seconds) WHERE is_video AND finished AND path NOT NULL;

-- Every digest that a source's file has had.
CREATE TABLE contents (
    content TEXT,
    source INTEGER REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (content, source)
) WITHOUT ROWID;
CREATE INDEX contents_by_source ON contents (source);

-- Every place where a source was found.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    root TEXT,
    stamp TEXT,                           -- size and modification time
    device TEXT
) WITHOUT ROWID;
CREATE INDEX files_by_source ON files (source);
CREATE INDEX files_by_root ON files (root);

-- Sources that have lost their last file in the run under way.
CREATE TABLE replaced (source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE);

-- A picture or a track.
CREATE TABLE entries (
    number INTEGER PRIMARY KEY,           -- its row in the file of vectors
    id TEXT NOT NULL UNIQUE,
    source INTEGER NOT NULL REFERENCES sources,
    camera TEXT,
    time REAL,
    until REAL,
    added REAL,
    renewed REAL,                         -- when a picture's name last changed
    track TEXT,                           -- text, since trackers' ids can pass 2^63
    start REAL,
    end REAL,
    spans TEXT,                           -- when it is in view, if not throughout
    steadiness REAL,                      -- the mean cosine between its own crops
    pack INTEGER,                         -- its crops: a file, a place in it, and their sizes
    place INTEGER,
    sizes TEXT,
    name TEXT,                            -- the user's word
    inherited INTEGER DEFAULT 0,          -- the name passed here from an entry that is gone
    person INTEGER,                       -- the answer of the rule in identity.py
    sure INTEGER DEFAULT 0,               -- the user's word alone ties it to that person's name
    linked INTEGER DEFAULT 0              -- `link` has dealt with it
);
CREATE INDEX entries_by_source ON entries (source);
CREATE INDEX entries_by_camera ON entries (camera) WHERE camera IS NOT NULL;
CREATE INDEX entries_by_time ON entries (until, time);
CREATE INDEX entries_by_pack ON entries (pack);
CREATE INDEX entries_by_name ON entries (name) WHERE name IS NOT NULL;
CREATE INDEX entries_by_person ON entries (person) WHERE person IS NOT NULL;
CREATE INDEX entries_to_link ON entries (time) WHERE track IS NOT NULL AND NOT linked;
CREATE INDEX entries_by_age ON entries (coalesce(renewed, until, added))
    WHERE track IS NOT NULL OR name IS NULL;

CREATE TABLE trails (
    entry INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    frames BLOB, seconds BLOB, boxes BLOB  -- int32, float64 and 4 x float32, little-endian
);

-- Rows of the file of vectors that no entry has, and packs that hold crops of no entry.
CREATE TABLE free_rows (number INTEGER PRIMARY KEY);
CREATE TABLE packs (number INTEGER PRIMARY KEY, size INTEGER, has_litter INTEGER DEFAULT 0);
CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    INSERT INTO free_rows VALUES (old.number);
    UPDATE packs SET has_litter = 1 WHERE number = old.pack;
END;

-- What was guessed -------------------------------------------------------------------------------

CREATE TABLE links (
    a INTEGER REFERENCES entries ON DELETE CASCADE,
    b INTEGER REFERENCES entries ON DELETE CASCADE,
    score REAL,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE INDEX links_by_b ON links (b);

-- An id means the person whom its anchor shows. `name` is set on the id that they go by.
CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE,
    anchor INTEGER REFERENCES entries ON DELETE SET NULL,
    name TEXT
);
CREATE INDEX people_by_anchor ON people (anchor);
CREATE INDEX people_by_name ON people (name) WHERE name IS NOT NULL;

-- What the user said (with entries.name) ---------------------------------------------------------

CREATE TABLE judgements (
    a INTEGER REFERENCES entries ON DELETE CASCADE,
    b INTEGER REFERENCES entries ON DELETE CASCADE,
    same INTEGER NOT NULL,
    UNIQUE (a, b),
    CHECK (a < b)
);
CREATE INDEX judgements_by_b ON judgements (b);

CREATE TABLE blocked (content TEXT PRIMARY KEY) WITHOUT ROWID;

-- The boxes of a forgotten track, or else everything that begins before `until`.
CREATE TABLE erasures (
    source INTEGER NOT NULL REFERENCES sources,
    frames BLOB, seconds BLOB, boxes BLOB,
    until REAL
);
CREATE INDEX erasures_by_source ON erasures (source);

-- How things stood before each change, for undoing it.
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT);
CREATE TABLE earlier (
    change INTEGER REFERENCES changes ON DELETE CASCADE,
    what TEXT,                            -- name, judgement or anchor
    a INTEGER REFERENCES entries ON DELETE CASCADE,
    b INTEGER REFERENCES entries ON DELETE CASCADE,
    value
);
CREATE INDEX earlier_by_change ON earlier (change);
CREATE INDEX earlier_by_a ON earlier (a);
CREATE INDEX earlier_by_b ON earlier (b);
