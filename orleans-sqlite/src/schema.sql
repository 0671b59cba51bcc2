CREATE TABLE orleans_schema (version INTEGER NOT NULL) STRICT;

CREATE TABLE orleans_clusters (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    shard_count INTEGER,
    revision    INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE orleans_silos (
    cluster  INTEGER NOT NULL,
    id       BLOB NOT NULL CHECK (length(id) = 16),
    address  TEXT,
    -- A JSON array of [interface, version] pairs.
    hosted   TEXT NOT NULL,
    lease_ms INTEGER NOT NULL,
    draining INTEGER NOT NULL,
    renewals INTEGER NOT NULL DEFAULT 0,
    -- Unix seconds. NULL while the incarnation is alive.
    ended_at INTEGER,
    PRIMARY KEY (cluster, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE orleans_shards (
    cluster   INTEGER NOT NULL,
    interface TEXT NOT NULL,
    shard     INTEGER NOT NULL,
    owner     BLOB CHECK (length(owner) = 16),
    epoch     INTEGER NOT NULL,
    revision  INTEGER NOT NULL,
    PRIMARY KEY (cluster, interface, shard)
) STRICT, WITHOUT ROWID;
CREATE INDEX orleans_shards_by_revision ON orleans_shards (cluster, revision);

CREATE TABLE orleans_states (
    cluster   INTEGER NOT NULL,
    interface TEXT NOT NULL,
    key       BLOB NOT NULL,
    name      BLOB NOT NULL,
    version   INTEGER NOT NULL,
    format    INTEGER NOT NULL,
    -- NULL once erased: the row stays, so that its versions are never reused.
    value     BLOB,
    PRIMARY KEY (cluster, interface, key, name)
) STRICT;

CREATE TABLE orleans_reminders (
    cluster    INTEGER NOT NULL,
    interface  TEXT NOT NULL,
    key        BLOB NOT NULL,
    name       BLOB NOT NULL,
    shard      INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    due        INTEGER NOT NULL,
    schedule   BLOB NOT NULL,
    PRIMARY KEY (cluster, interface, key, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX orleans_reminders_by_due ON orleans_reminders (cluster, interface, due, key, name, shard);
