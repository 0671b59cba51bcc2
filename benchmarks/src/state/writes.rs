//! Many grains write at once, and one writes alone, beside the baseline.

use bytes::Bytes;
use orleans::prelude::*;
use orleans_bench::load::{Load, Pace, steps};
use orleans_bench::report::Report;
use orleans_bench::rounds::{self, Series};

use super::{Args, baseline};
use crate::database::Database;

#[orleans::interface(name = "writer", key = u64)]
trait Writer {
    /// Stores so many random bytes.
    async fn write(&mut self, bytes: usize) -> Result<()>;
}

struct WriterGrain(Persistent<Bytes>);

impl Grain for WriterGrain {
    type Ref = WriterRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.load("value").await.map(Self)
    }
}

impl Writer for WriterGrain {
    async fn write(&mut self, bytes: usize) -> Result<()> {
        let mut value = vec![0; bytes];
        fastrand::fill(&mut value);
        *self.0 = value.into();
        self.0.write().await
    }
}

pub(super) fn measure(
    databases: &[Database],
    args: &Args,
    report: &mut Report,
) -> anyhow::Result<Vec<Series>> {
    let (mut loads, mut pairs) = (Vec::new(), Vec::new());
    for database in databases {
        let silo = Silo::builder().grain::<WriterGrain>().store(database.url());
        let host = args.silo.start(silo)?;
        let name = database.name();
        let reference = format!("{name}-baseline");
        for (name, grains) in [(name.to_owned(), args.grains), (format!("{name}-lone"), 1)] {
            let client = host.silo.client();
            let writers =
                (0..grains as u64).map(|key| (client.grain::<WriterRef>(key), args.bytes));
            let callers = steps(writers, async |(writer, bytes)| {
                Ok(writer.write(*bytes).await?)
            });
            let load = Load::new(host.clone(), callers, Pace::Closed);
            pairs.push((name.clone(), reference.clone()));
            loads.push((name, load));
        }
        loads.push((reference, baseline::load(database, args)?));
    }
    let series = rounds::interleave(loads, args.seconds)?;

    let Args { grains, bytes, .. } = args;
    report.note(format!(
        "A call is one durable write of {bytes} bytes: by one of {grains} grains, by a lone grain, \
         or in the baseline by a plain upsert on one connection."
    ));
    rounds::describe(&series, report)?;
    rounds::describe_ratios(&series, &pairs, report)?;
    Ok(series)
}
