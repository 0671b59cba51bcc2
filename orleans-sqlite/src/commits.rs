//! The statements on commits and items. Each function runs inside one transaction.

use std::iter;

use orleans_core::store::{
    Commit, Item, ItemChange, ItemQuery, ItemRange, Part, StateChange, StateValue, Verdict, limits,
    unix_millis,
};
use rusqlite::{CachedStatement, OptionalExtension, Result, Row};

use crate::membership::Tables;

const VERSION: &str = "SELECT rowid, version FROM orleans_states
    WHERE cluster = ?1 AND interface = ?2 AND key = ?3 AND name = ?4";

const ADD_STATE: &str = "INSERT INTO orleans_states VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6)";

const CHANGE_STATE: &str =
    "UPDATE orleans_states SET version = version + 1, format = ?2, value = ?3 WHERE rowid = ?1";

const PUT_ITEM: &str = "INSERT INTO orleans_items VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
                        ON CONFLICT DO UPDATE SET expires = ?6, format = ?7, value = ?8";

const REMOVE_ITEM: &str = "DELETE FROM orleans_items
                           WHERE cluster = ?1 AND interface = ?2 AND key = ?3 AND name = ?4 AND item = ?5";

macro_rules! page {
    ($comparison:literal) => {
        concat!(
            "SELECT item, format, value FROM orleans_items
             WHERE cluster = ?1 AND interface = ?2 AND key = ?3 AND name = ?4 AND item ",
            $comparison,
            " ?5 ORDER BY item"
        )
    };
}

const SWEEP: &str = "DELETE FROM orleans_items WHERE rowid IN (
                         SELECT rowid FROM orleans_items INDEXED BY orleans_items_by_expiry
                         WHERE cluster = ?1 AND expires <= ?2 LIMIT ?3)";

/// Applies the commits of one batch. Other writers wait meanwhile, so it looks its most used
/// statements up only once.
pub(crate) struct Committer<'a> {
    tables: Tables<'a>,
    version: CachedStatement<'a>,
    change_state: CachedStatement<'a>,
    /// The rowid of each state of the current commit, if it has a row.
    rows: Vec<Option<i64>>,
}

impl<'a> Committer<'a> {
    pub(crate) fn new(tables: Tables<'a>) -> Result<Self> {
        Ok(Self {
            tables,
            version: tables.db.prepare_cached(VERSION)?,
            change_state: tables.db.prepare_cached(CHANGE_STATE)?,
            rows: Vec::new(),
        })
    }

    /// After an error the transaction may hold half of `commit`, and must be rolled back.
    pub(crate) fn commit(&mut self, commit: &Commit) -> Result<Verdict<()>> {
        let tables = self.tables;
        for part in &commit.parts {
            if !tables.holds(&part.interface, part.fence)? {
                return Ok(Verdict::Fenced);
            }
        }
        let states = (commit.parts.iter()).flat_map(|it| iter::repeat(it).zip(&it.states));
        self.rows.clear();
        for (part, state) in states.clone() {
            let found = self.find(part, state)?;
            // A record that is only checked gets no row: `write_states` takes any row for a later version.
            if found.map_or(0, |(_, version)| version) != state.expected.cast_signed() {
                return Ok(Verdict::Stale);
            }
            self.rows.push(found.map(|(row, _)| row));
        }
        for post in &commit.taken {
            if !tables.has_post(&post.inbox, post.id, post.is_dead)? {
                return Ok(Verdict::Stale);
            }
        }

        for ((part, state), row) in states.zip(&self.rows) {
            let Some(value) = &state.value else { continue };
            let (key, name, bytes) = (part.key.as_bytes(), state.name.as_bytes(), &value.bytes[..]);
            match row {
                Some(row) => self.change_state.execute((row, value.format, bytes))?,
                None => {
                    let row = (
                        tables.cluster,
                        &part.interface,
                        key,
                        name,
                        value.format,
                        bytes,
                    );
                    tables.db.prepare_cached(ADD_STATE)?.execute(row)?
                }
            };
        }
        (commit.parts.iter()).try_for_each(|part| tables.change_items(part))?;
        (commit.taken.iter()).try_for_each(|post| tables.delete_post(post.id))?;
        tables.add_posts(&commit.posts)?;
        Ok(Verdict::Applied(()))
    }

    /// The rowid and the version of a record.
    fn find(&mut self, part: &Part, state: &StateChange) -> Result<Option<(i64, i64)>> {
        let (key, name) = (part.key.as_bytes(), state.name.as_bytes());
        let record = (self.tables.cluster, &part.interface, key, name);
        (self.version.query_row(record, |row| row.try_into())).optional()
    }
}

impl Tables<'_> {
    fn change_items(self, part: &Part) -> Result<()> {
        let is_alike = |one: &ItemChange, other: &ItemChange| {
            one.name == other.name && one.value.is_some() == other.value.is_some()
        };
        for run in part.items.chunk_by(is_alike) {
            let sql = run[0].value.as_ref().map_or(REMOVE_ITEM, |_| PUT_ITEM);
            let mut statement = self.db.prepare_cached(sql)?;
            statement.raw_bind_parameter(1, self.cluster)?;
            statement.raw_bind_parameter(2, &part.interface)?;
            statement.raw_bind_parameter(3, part.key.as_bytes())?;
            statement.raw_bind_parameter(4, run[0].name.as_bytes())?;
            for change in run {
                statement.raw_bind_parameter(5, change.item.as_bytes())?;
                if let Some(value) = &change.value {
                    statement.raw_bind_parameter(6, change.expires.map(unix_millis))?;
                    statement.raw_bind_parameter(7, value.format)?;
                    statement.raw_bind_parameter(8, &value.bytes[..])?;
                }
                statement.raw_execute()?;
            }
        }
        Ok(())
    }

    pub(crate) fn read_items(self, query: &ItemQuery) -> Result<Vec<Item>> {
        let (sql, bound, limit) = match &query.range {
            ItemRange::One(item) => (page!("="), &**item, 1),
            ItemRange::After(None, limit) => (page!(">="), "", *limit),
            ItemRange::After(Some(item), limit) => (page!(">"), &**item, *limit),
        };
        let (key, name) = (query.key.key.as_bytes(), query.key.name.as_bytes());
        let mut select = self.db.prepare_cached(sql)?;
        let interface = &query.key.interface;
        let mut rows = select.query((self.cluster, interface, key, name, bound.as_bytes()))?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        while page.len() < limit
            && bytes < limits::PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            let item = item(row)?;
            bytes += item.value.bytes.len();
            page.push(item);
        }
        Ok(page)
    }

    pub(crate) fn sweep_items(self, now: i64, limit: usize) -> Result<usize> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        (self.db.prepare_cached(SWEEP)?).execute((self.cluster, now, limit))
    }
}

fn item(row: &Row<'_>) -> Result<Item> {
    let (item, format, bytes): (Vec<u8>, _, Vec<u8>) = row.try_into()?;
    Ok(Item::new(text(item)?, StateValue::new(format, bytes)))
}

/// A key from the first column of a row.
pub(crate) fn text(key: Vec<u8>) -> Result<String> {
    String::from_utf8(key).map_err(|cause| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Blob, cause.into())
    })
}

#[cfg(test)]
mod tests {
    use orleans_core::store::RecordKey;
    use rusqlite::{Connection, StatementStatus};

    use super::*;

    #[test]
    fn a_page_and_a_sweep_cost_nothing_for_other_items() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("commits.sql")).unwrap();
        db.execute_batch(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
             INSERT INTO orleans_items
             SELECT 1, 'A', x'', x'', CAST(format('%04d', i) AS BLOB), 10000 - i, 0, x'' FROM n",
        )
        .unwrap();
        let tables = Tables {
            db: &db,
            cluster: 1,
        };
        let query = ItemQuery::after(RecordKey::new("A", "", ""), Some("5000".into()), 3);
        assert_eq!(tables.read_items(&query).unwrap().len(), 3);
        assert_eq!(tables.sweep_items(3, 100), Ok(3));
        for sql in [page!(">"), SWEEP] {
            let statement = db.prepare_cached(sql).unwrap();
            let steps = statement.get_status(StatementStatus::VmStep);
            assert!((1..500).contains(&steps), "{steps} steps");
        }
    }
}
