//! The statements on silos and shards that take more than a line.

use std::time::Duration;

use orleans_core::Result;
use orleans_core::store::{
    ClusterView, Cursor, Hosted, IncarnationId, Member, ShardEpoch, ShardRecord,
};
use tokio_postgres::Row;

use crate::PostgresStore;
use crate::batch::array;
use crate::pool::{Parameters, column, failure, narrow, number, only};

/// The rows of the dead are kept only until nothing that they sent can still be on its way.
const JOIN: &str = "
    WITH silos AS (
        DELETE FROM orleans_silos WHERE cluster = $1 AND ended_at < now() - interval '1 day'
    ), handles AS (
        DELETE FROM orleans_handles WHERE handle IN (
            SELECT handle FROM orleans_handles WHERE used_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED))
    INSERT INTO orleans_silos VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";

/// One statement, for one snapshot: a row for the cursor, then the members, then the shards.
const POLL: &str = "
    WITH now AS MATERIALIZED (SELECT orleans_timeline() AS timeline, revision FROM orleans_clusters WHERE id = $1)
    SELECT 0, NULL::bytea, timeline, revision, NULL::text, NULL::boolean, NULL::text[], NULL::bigint[] FROM now
    UNION ALL
    SELECT 1, id, lease_ms, renewals, address, draining, interfaces, versions FROM orleans_silos
    WHERE cluster = $1 AND ended_at IS NULL
    UNION ALL
    SELECT 2, owner, shard, epoch, interface, NULL, NULL, NULL FROM orleans_shards
    WHERE cluster = $1 AND revision > 0
      AND revision > (SELECT CASE WHEN timeline = $2 AND revision >= $3 THEN $3 ELSE 0 END FROM now)
    ORDER BY 1, 2";

/// A frozen silo can keep a statement, and so its locks, open past every time-out of the server.
const END_BACKENDS: &str = "
    SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a
    WHERE a.xact_start < now() - interval '1 second' AND EXISTS (
        SELECT FROM orleans_silos m
        WHERE m.cluster = $1 AND m.handle = a.application_name AND a.xact_start <= m.ended_at)";

pub(crate) fn encode(id: IncarnationId) -> [u8; 16] {
    id.as_u128().to_be_bytes()
}

pub(crate) fn incarnation(row: &Row, index: usize) -> Result<Option<IncarnationId>> {
    let Some(bytes) = column::<Option<&[u8]>>(row, index)? else {
        return Ok(None);
    };
    let bytes = bytes
        .try_into()
        .map_err(|_| failure("a stored id is not 16 bytes long"))?;
    Ok(Some(IncarnationId::from_u128(u128::from_be_bytes(bytes))))
}

impl PostgresStore {
    pub(crate) async fn add(&self, member: &Member) -> Result<()> {
        member.check()?;
        let hosted: Vec<_> = member.interfaces.iter().collect();
        let parameters: &Parameters<'_> = &[
            &self.cluster,
            &encode(member.id),
            &member.address,
            &array(&hosted, |hosted| &*hosted.interface),
            &array(&hosted, |hosted| i64::from(hosted.version)),
            &member.lease_millis(),
            &member.draining,
            &self.handle,
        ];
        self.membership.write(JOIN, parameters).await.map(drop)
    }

    pub(crate) async fn view(&self, since: Cursor) -> Result<ClusterView> {
        let (timeline, revision) = (
            since.timeline.cast_signed(),
            i64::try_from(since.revision).unwrap_or(0),
        );
        let rows = self
            .membership
            .read(POLL, &[&self.cluster, &timeline, &revision])
            .await?;
        let (mut members, mut shards) = (Vec::new(), Vec::new());
        for row in &rows {
            match (column::<i32>(row, 0)?, incarnation(row, 1)?) {
                (1, Some(id)) => members.push(member(id, row)?),
                (2, owner) => shards.push(ShardRecord::new(
                    column::<&str>(row, 4)?,
                    number(row, 2)?,
                    owner,
                    number(row, 3)?,
                )),
                _ => {}
            }
        }
        let now = only(&rows)?;
        Ok(ClusterView::new(
            since,
            Cursor::new(number(now, 2)?, number(now, 3)?),
            members,
            shards,
        ))
    }

    /// Runs `sql`, which calls the schema's function that claims or the one that releases.
    pub(crate) async fn hand_over(
        &self,
        sql: &str,
        owner: IncarnationId,
        shards: &[ShardEpoch],
    ) -> Result<Vec<Row>> {
        shards.iter().try_for_each(ShardEpoch::check)?;
        let shards: Vec<_> = shards.iter().collect();
        let parameters: &Parameters<'_> = &[
            &self.cluster,
            &encode(owner),
            &array(&shards, |seen| &*seen.interface),
            &array(&shards, |seen| i64::from(seen.shard)),
            &array(&shards, |seen| seen.epoch.cast_signed()),
        ];
        let answer = self.membership.write(sql, parameters).await;
        if answer.is_err() {
            self.end_dead_backends().await;
        }
        answer
    }

    pub(crate) async fn end_dead_backends(&self) {
        if let Err(error) = self.membership.write(END_BACKENDS, &[&self.cluster]).await {
            tracing::warn!(%error, "can't end the connections of dead silos");
        }
    }
}

fn member(id: IncarnationId, row: &Row) -> Result<Member> {
    let mut member = Member::new(id, Duration::from_millis(number(row, 2)?));
    member.renewals = number(row, 3)?;
    member.address = column(row, 4)?;
    member.draining = column(row, 5)?;
    for (interface, version) in column::<Vec<&str>>(row, 6)?
        .into_iter()
        .zip(column::<Vec<i64>>(row, 7)?)
    {
        member
            .interfaces
            .push(Hosted::new(interface, narrow(version)?));
    }
    Ok(member)
}
