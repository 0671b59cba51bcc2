//! The statements that find, read, release, update and count posts. Commits store and take them.
//!
//! Only one index can serve each scan, whatever the statistics say: a condition on `id` alone
//! comes with no fixed `state`, and so can't use the partial indexes, and the others have none.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use orleans_core::store::{
    Inbox, PostChange, PostCounts, PostQuery, PostRecord, PostUpdate, Released, from_unix_millis,
    inbox_starts, limits, unix_millis, unix_millis_up,
};
use orleans_core::{Outcome, Result};

use crate::PostgresStore;
use crate::batch::array;
use crate::client::{Parameters, Row, column, number};
use crate::error::{committed, lasting};
use crate::pages::PageQuery;
use crate::states::FIRST_BYTES;

pub(crate) const WAITING: i64 = 0;
pub(crate) const DELAYED: i64 = 1;
pub(crate) const DEAD: i64 = 2;

/// Descends the index once for each inbox, and stops when the page is full.
const INBOXES: &str = "
    SELECT s.interface, d.key
    FROM unnest($2, $3) WITH ORDINALITY s (interface, first, n),
    LATERAL (
        WITH RECURSIVE inboxes AS (
            (SELECT key FROM orleans_posts p
             WHERE p.cluster = $1 AND p.state <> 1 AND p.state = $5 AND p.interface = s.interface AND p.key >= s.first
             ORDER BY key LIMIT 1)
            UNION ALL
            SELECT following.key FROM inboxes i, LATERAL (
                SELECT key FROM orleans_posts p
                WHERE p.cluster = $1 AND p.state <> 1 AND p.state = $5 AND p.interface = s.interface AND p.key > i.key
                ORDER BY key LIMIT 1) following)
        SELECT key FROM inboxes LIMIT $4) d
    ORDER BY s.n LIMIT $4";

/// With `key = q.key` the primary key would give the order too, and a plan might search it for the
/// inbox.
macro_rules! read {
    ($condition:literal) => {
        concat!("
        SELECT n, total, CASE WHEN total <= $10 THEN call END, id, sender, tries, retry_at,
               CASE WHEN total <= $10 THEN error END
        FROM (
            SELECT q.n, p.*, sum(length(p.call) + coalesce(length(p.error), 0) + 80) OVER (ORDER BY q.n) AS total
            FROM unnest($2, $3, $4, $5, $6, $7) WITH ORDINALITY q (state, interface, key, after, count, bytes, n),
            LATERAL (
                SELECT id, sender, tries, retry_at, error, call,
                       sum(length(call)) OVER (ORDER BY key, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
                FROM orleans_posts p
                WHERE p.cluster = $1 AND p.state <> 1 AND p.state = q.state::integer AND p.interface = q.interface
                  AND (p.key, p.id) > (q.key, q.after) AND p.key <= q.key ",
                $condition,
                "
                ORDER BY key, id LIMIT q.count) p
            WHERE p.before IS NULL OR p.before < q.bytes
        ) pages
        WHERE total <= $10 OR before IS NULL ORDER BY n")
    };
}

const READ: &str = read!("");
/// `$8` and `$9` pair queries with their skipped senders, and `IS NOT TRUE` makes them one hash table.
const READ_SKIPPING: &str =
    read!("AND ((q.n, p.sender) IN (SELECT * FROM unnest($8, $9))) IS NOT TRUE");

/// A row for each post released, and one for the next due time, if there is any. It waits for no
/// lock, and so can't deadlock. With nothing due it writes nothing, not even a commit record.
const RELEASE: &str = "
    WITH released AS (
        UPDATE orleans_posts SET state = 0 WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM orleans_posts WHERE cluster = $1 AND state = 1 AND since <= $2
            ORDER BY since, id LIMIT $3 FOR UPDATE SKIP LOCKED))
        RETURNING id, interface, key)
    SELECT interface, key, NULL::bigint FROM released
    UNION ALL
    (SELECT NULL, NULL, since FROM orleans_posts
     WHERE cluster = $1 AND state = 1 AND id NOT IN (SELECT id FROM released) ORDER BY since LIMIT 1)";

/// Returns the numbers of the updates that applied. One with no new state deletes. The `INSERT`
/// always conflicts: unlike a join, it finds each row by its id in any plan.
const UPDATE: &str = "
    WITH found AS MATERIALIZED (
        SELECT u.n, u.id, u.state, coalesce(u.tries, p.tries) AS tries, u.retry_at, u.error
        FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)
             WITH ORDINALITY u (id, interface, key, expected, state, tries, retry_at, error, n),
        LATERAL (
            SELECT tries FROM orleans_posts p
            WHERE p.id = u.id AND p.cluster = $1 AND p.state = u.expected
              AND p.interface = u.interface AND p.key = u.key
            FOR UPDATE) p
    ), changed AS (
        INSERT INTO orleans_posts (id, state, tries, retry_at, error, cluster, since, sender, interface, key, call)
        OVERRIDING SYSTEM VALUE
        SELECT id, state, tries, retry_at, error, $1, 0, 0, '', '', '' FROM found WHERE state IS NOT NULL
        ON CONFLICT (id) DO UPDATE
        SET state = excluded.state, tries = excluded.tries, retry_at = excluded.retry_at, error = excluded.error
    ), discarded AS (
        DELETE FROM orleans_posts WHERE id = ANY (ARRAY(SELECT id FROM found WHERE state IS NULL)))
    SELECT n FROM found";

/// It goes through the indexes, since the table keeps the size of its largest backlog.
const COUNT: &str = "
    SELECT interface, max(n * (state = 0)::integer), max(n * (state = 1)::integer),
           max(n * (state = 2)::integer), min(since) FILTER (WHERE state = 0)
    FROM (SELECT state, interface, count(*) AS n, min(since) AS since FROM orleans_posts
          WHERE cluster = $1 AND state <> 1 GROUP BY state, interface
          UNION ALL
          SELECT 1, interface, count(*), NULL FROM orleans_posts
          WHERE cluster = $1 AND state = 1 GROUP BY interface) p
    GROUP BY interface ORDER BY interface";

impl PageQuery for PostQuery {
    type Entry = PostRecord;
    /// Nothing past the budget is sent, so this is as much as a first load of states may bring.
    const FIRST_BYTES: i64 = 2 * FIRST_BYTES;

    fn validate(&self) -> Result<()> {
        self.check()
    }

    async fn read(
        store: &PostgresStore,
        queries: &[&Self],
        budget: i64,
        bytes: usize,
    ) -> Result<Vec<Row>> {
        let (mut skipping, mut skipped) = (Vec::<i64>::new(), Vec::new());
        for (number, query) in (1..).zip(queries) {
            skipped.extend(query.skipped_senders.iter().map(|it| it.cast_signed()));
            skipping.resize(skipped.len(), number);
        }
        let parameters: &Parameters<'_> = &[
            &store.cluster,
            &array(queries, |it| state(it.is_dead)),
            &array(queries, |it| &*it.inbox.interface),
            &array(queries, |it| it.inbox.key.as_bytes()),
            &array(queries, |it| saturated(it.after)),
            &array(queries, |it| saturated(it.limit)),
            &array(queries, |it| saturated(it.bytes)),
            &skipping,
            &skipped,
            &budget,
        ];
        let bytes = bytes + 2 * size_of_val(&skipped[..]);
        let sql = if skipped.is_empty() {
            READ
        } else {
            READ_SKIPPING
        };
        Ok(store.records.run(sql, parameters, bytes).await?.rows)
    }

    fn decode(call: &[u8], row: &Row) -> Result<PostRecord> {
        let sender = column::<i64>(row, 4)?.cast_unsigned();
        let mut post = PostRecord::new(number(row, 3)?, sender, call.to_vec());
        post.tries = number(row, 5)?;
        post.retry_at = time(row, 6)?;
        post.error = column::<Option<&[u8]>>(row, 7)?.map(|it| String::from_utf8_lossy(it).into());
        Ok(post)
    }
}

impl PostgresStore {
    pub(crate) async fn inboxes(
        &self,
        is_dead: bool,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let starts = inbox_starts(interfaces, after, limit)?;
        let starts = Vec::from_iter(&starts);
        let parameters: &Parameters<'_> = &[
            &self.cluster,
            &array(&starts, |it| &*it.interface),
            &array(&starts, |it| it.key.as_bytes()),
            &saturated(limit),
            &state(is_dead),
        ];
        let rows = self.records.read(INBOXES, parameters).await?;
        let mut page = rows.iter().map(inbox).collect::<Result<Vec<_>>>()?;
        page.sort_unstable();
        Ok(page)
    }

    pub(crate) async fn pages_of_posts(
        &self,
        queries: &[PostQuery],
    ) -> Vec<Result<Vec<PostRecord>>> {
        let mut pages = self.pages(queries).await;
        // They come in order, but only a sort would make the server promise it.
        for page in pages.iter_mut().flatten() {
            page.sort_unstable_by_key(|post| post.id);
        }
        pages
    }

    pub(crate) async fn release_due(&self, now: SystemTime, limit: usize) -> Result<Released> {
        let parameters: &Parameters<'_> = &[&self.cluster, &unix_millis(now), &saturated(limit)];
        released(&self.records.write(RELEASE, parameters).await?).map_err(committed)
    }

    pub(crate) async fn change_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        let mut results = Vec::from_iter(updates.iter().map(|it| it.check().map(|()| false)));
        let mut waiting = Vec::from_iter((0..updates.len()).filter(|&it| results[it].is_ok()));
        while !waiting.is_empty() {
            // A statement can touch a post only once, and takes its locks in the order of commits.
            let mut ids = HashSet::new();
            let fits =
                |it: &mut usize| ids.len() < limits::BATCH_ROWS && ids.insert(updates[*it].id);
            let mut places = Vec::from_iter(waiting.extract_if(.., fits));
            places.sort_unstable_by_key(|&it| updates[it].id.cast_signed());
            let batch = Vec::from_iter(places.iter().map(|&it| &updates[it]));
            match self.change_together(&batch).await {
                Ok(applied) => {
                    for (number, place) in (1..).zip(places) {
                        results[place] = Ok(applied.contains(&number));
                    }
                }
                Err(error) => {
                    for place in places {
                        results[place] = Err(error.clone());
                    }
                    for place in waiting.drain(..) {
                        results[place] = Err(error.clone().with_outcome(Outcome::NotRun));
                    }
                }
            }
        }
        results
    }

    /// Returns the numbers, from 1, of those that applied.
    async fn change_together(&self, updates: &[&PostUpdate]) -> Result<HashSet<i64>> {
        let changes = array(updates, |it| match it.change {
            PostChange::Failed {
                tries, retry_at, ..
            } => (
                Some(WAITING),
                Some(i64::from(tries)),
                Some(unix_millis_up(retry_at)),
            ),
            PostChange::Dead { .. } => (Some(DEAD), None, None),
            PostChange::Revive => (Some(WAITING), Some(0), None),
            PostChange::Discard => (None, None, None),
        });
        let changes = Vec::from_iter(&changes);
        let errors = array(updates, |it| it.change.error().map(str::as_bytes));
        let parameters: &Parameters<'_> = &[
            &self.cluster,
            &array(updates, |it| it.id.cast_signed()),
            &array(updates, |it| &*it.inbox.interface),
            &array(updates, |it| it.inbox.key.as_bytes()),
            &array(updates, |it| state(it.change.is_for_dead())),
            &array(&changes, |&(state, ..)| state),
            &array(&changes, |&(_, tries, _)| tries),
            &array(&changes, |&(.., retry_at)| retry_at),
            &errors,
        ];
        let bytes = errors.iter().flatten().map(|it| it.len()).sum();
        let rows = self.records.run(UPDATE, parameters, bytes).await?.rows;
        rows.iter()
            .map(|row| column(row, 0).map_err(committed))
            .collect()
    }

    pub(crate) async fn count(&self) -> Result<Vec<PostCounts>> {
        let counts = |row: &Row| {
            let mut counts = PostCounts::new(column::<&str>(row, 0)?);
            counts.waiting = number(row, 1)?;
            counts.delayed = number(row, 2)?;
            counts.dead = number(row, 3)?;
            counts.oldest = time(row, 4)?;
            Ok(counts)
        };
        let rows = self.records.read(COUNT, &[&self.cluster]).await?;
        rows.iter().map(counts).collect()
    }
}

fn state(is_dead: bool) -> i64 {
    if is_dead { DEAD } else { WAITING }
}

fn saturated(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn time(row: &Row, index: usize) -> Result<Option<SystemTime>> {
    Ok(column::<Option<i64>>(row, index)?.map(from_unix_millis))
}

fn inbox(row: &Row) -> Result<Inbox> {
    let key = str::from_utf8(column(row, 1)?).map_err(|_| lasting("a post's key is not UTF-8"))?;
    Ok(Inbox::new(column::<&str>(row, 0)?, key))
}

fn released(rows: &[Row]) -> Result<Released> {
    let (mut inboxes, mut next_due) = (Vec::new(), None);
    for row in rows {
        match time(row, 2)? {
            Some(due) => next_due = Some(due),
            None => inboxes.push(inbox(row)?),
        }
    }
    Ok(Released::new(inboxes, next_due))
}
