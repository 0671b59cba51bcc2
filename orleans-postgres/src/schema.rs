//! Creates the tables on first use, and refuses those of a newer release.

use orleans_core::{Error, ErrorKind, Result};

use crate::pool::{Pool, column, only};

const VERSION: i32 = 1;

/// Readies the database, and returns the id of the cluster `name` in it.
pub(crate) async fn prepare(pool: &Pool, name: &str) -> Result<i32> {
    // One statement, so a frozen client can't hold the lock. `pg_class` is read with a snapshot
    // taken after the lock, which the catalog cache behind `to_regclass` might not reflect.
    let create = format!(
        "DO $create$ BEGIN
             PERFORM pg_advisory_xact_lock(x'6f726c65616e73'::bigint);
             IF NOT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                            WHERE relname = 'orleans_schema' AND nspname = ANY (current_schemas(false)))
             THEN
                 EXECUTE $tables$ {} $tables$;
                 INSERT INTO orleans_schema VALUES ({VERSION});
             END IF;
         END $create$",
        include_str!("schema.sql")
    );
    pool.write(&create, &[]).await?;

    let version = pool.read("SELECT version FROM orleans_schema", &[]).await?;
    let found: i32 = column(only(&version)?, 0)?;
    if found != VERSION {
        let message = format_args!(
            "the database has schema version {found}, and this release knows only version \
             {VERSION}: use a newer release"
        );
        return Err(Error::not_run(ErrorKind::Config, message));
    }
    let add = "INSERT INTO orleans_clusters (name) SELECT $1::text
               WHERE NOT EXISTS (SELECT FROM orleans_clusters WHERE name = $1) ON CONFLICT DO NOTHING";
    pool.write(add, &[&name]).await?;
    let id = pool
        .read("SELECT id FROM orleans_clusters WHERE name = $1", &[&name])
        .await?;
    column(only(&id)?, 0)
}
