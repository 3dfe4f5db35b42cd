CREATE TABLE events (
    position INTEGER PRIMARY KEY,  -- the offset: from 0, with no gaps
    stream TEXT NOT NULL,
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (stream, seq)  -- the fence: of two writers of one stream, the second fails
);

-- Commands that no commit has consumed yet.
CREATE TABLE commands (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    stream TEXT NOT NULL,
    data BLOB NOT NULL,
    taker TEXT NOT NULL,
    sender TEXT NOT NULL
);

-- Streams that owe something. One whose owner is empty or dead is an orphan.
CREATE TABLE claims (
    stream TEXT PRIMARY KEY,
    owner TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX claims_by_owner ON claims (owner);

-- The book of rate limits and places, whose entries the core reads.
CREATE TABLE limits (
    key TEXT PRIMARY KEY,
    entry TEXT NOT NULL
) WITHOUT ROWID;
