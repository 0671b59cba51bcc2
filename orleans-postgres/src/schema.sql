CREATE TABLE orleans_schema (version integer NOT NULL);

CREATE TABLE orleans_clusters (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text NOT NULL UNIQUE,
    shard_count bigint,
    -- Claims and releases lock this row first, so revisions commit in order.
    revision    bigint NOT NULL DEFAULT 0
);

CREATE TABLE orleans_silos (
    cluster    integer NOT NULL,
    id         bytea NOT NULL,
    address    text,
    interfaces text[] NOT NULL,
    versions   bigint[] NOT NULL,
    lease_ms   bigint NOT NULL,
    draining   boolean NOT NULL,
    -- The application_name of its connections.
    handle     text NOT NULL,
    renewals   bigint NOT NULL DEFAULT 0,
    -- NULL while the incarnation is alive.
    ended_at   timestamptz,
    PRIMARY KEY (cluster, id)
);

CREATE TABLE orleans_shards (
    cluster   integer NOT NULL,
    interface text COLLATE "C" NOT NULL,
    shard     bigint NOT NULL,
    owner     bytea,
    epoch     bigint NOT NULL,
    revision  bigint NOT NULL,
    PRIMARY KEY (cluster, interface, shard)
);
-- Partial, so that no plan for a lookup by key can choose it.
CREATE INDEX orleans_shards_by_revision ON orleans_shards (cluster, revision) WHERE revision > 0;

CREATE TABLE orleans_states (
    cluster   integer NOT NULL,
    interface text COLLATE "C" NOT NULL,
    key       bytea NOT NULL,
    name      bytea NOT NULL,
    version   bigint NOT NULL,
    format    bigint NOT NULL,
    -- NULL once erased: the row stays, so that its versions are never reused.
    value     bytea,
    PRIMARY KEY (cluster, interface, key, name)
) WITH (fillfactor = 80);

CREATE TABLE orleans_reminders (
    cluster    integer NOT NULL,
    interface  text COLLATE "C" NOT NULL,
    key        bytea NOT NULL,
    name       bytea NOT NULL,
    shard      bigint NOT NULL,
    generation bigint NOT NULL,
    due        bigint NOT NULL,
    schedule   bytea NOT NULL,
    PRIMARY KEY (cluster, interface, key, name)
);
-- Partial for the same reason.
CREATE INDEX orleans_reminders_by_due ON orleans_reminders (cluster, interface, due, key, name)
    INCLUDE (shard) WHERE shard >= 0;

-- The last batch of reminders from each handle. An earlier one that arrives late is refused.
CREATE TABLE orleans_handles (
    handle  text PRIMARY KEY,
    batch   bigint NOT NULL,
    used_at timestamptz NOT NULL
);

CREATE FUNCTION orleans_timeline() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint;
EXCEPTION WHEN OTHERS THEN
    -- Services with storage of their own may have no WAL position to show. A standby has none
    -- either, and its answers would be stale.
    IF pg_is_in_recovery() THEN RAISE; END IF;
    RETURN 0;
END $$;

-- A function, since each statement must take its snapshot after the cluster's row is locked.
CREATE FUNCTION orleans_claim(_cluster integer, _owner bytea, _interfaces text[], _shards bigint[], _epochs bigint[])
RETURNS TABLE (new_owner bytea, new_epoch bigint) LANGUAGE plpgsql AS $$
DECLARE
    _revision bigint;
BEGIN
    UPDATE orleans_clusters SET revision = revision + 1 WHERE id = _cluster RETURNING revision INTO _revision;
    IF EXISTS (SELECT FROM orleans_silos WHERE cluster = _cluster AND id = _owner AND ended_at IS NULL) THEN
        INSERT INTO orleans_shards
        SELECT _cluster, w.interface, w.shard, _owner, 1, _revision
        FROM unnest(_interfaces, _shards, _epochs) w (interface, shard, epoch)
        LEFT JOIN LATERAL (
            SELECT true AS known FROM orleans_shards s
            WHERE s.cluster = _cluster AND s.interface = w.interface AND s.shard = w.shard OFFSET 0
        ) s ON true
        WHERE CASE
            WHEN s.known IS NULL THEN w.epoch = 0
            -- A row that a write still holds is passed over, not waited for.
            ELSE EXISTS (
                SELECT FROM orleans_shards s
                WHERE s.cluster = _cluster AND s.interface = w.interface AND s.shard = w.shard
                  AND s.epoch = w.epoch
                  AND NOT EXISTS (
                      SELECT FROM orleans_silos m
                      WHERE m.cluster = _cluster AND m.id = s.owner AND m.id <> _owner AND m.ended_at IS NULL)
                FOR UPDATE SKIP LOCKED)
        END
        GROUP BY w.interface, w.shard
        ON CONFLICT (cluster, interface, shard)
        DO UPDATE SET owner = _owner, epoch = orleans_shards.epoch + 1, revision = _revision;
    END IF;
    RETURN QUERY
    SELECT s.owner, coalesce(s.epoch, 0)
    FROM unnest(_interfaces, _shards) WITH ORDINALITY w (interface, shard, n)
    LEFT JOIN LATERAL (
        SELECT * FROM orleans_shards s
        WHERE s.cluster = _cluster AND s.interface = w.interface AND s.shard = w.shard OFFSET 0
    ) s ON true
    ORDER BY w.n;
END $$;

CREATE FUNCTION orleans_release(_cluster integer, _owner bytea, _interfaces text[], _shards bigint[], _epochs bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _revision bigint;
    w record;
BEGIN
    UPDATE orleans_clusters SET revision = revision + 1 WHERE id = _cluster RETURNING revision INTO _revision;
    -- In the order in which writes lock them.
    FOR w IN SELECT * FROM unnest(_interfaces, _shards, _epochs) u (interface, shard, epoch)
             ORDER BY u.interface COLLATE "C", u.shard
    LOOP
        UPDATE orleans_shards SET owner = NULL, epoch = epoch + 1, revision = _revision
        WHERE cluster = _cluster AND interface = w.interface AND shard = w.shard
          AND owner = _owner AND epoch = w.epoch;
    END LOOP;
END $$;
