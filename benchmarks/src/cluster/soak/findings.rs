//! What a soak adds to the report.

use anyhow::Result;
use orleans_bench::report::{Report, Table, figure};
use serde_json::json;

use super::Soak;
use super::growth::{self, TOLERANCE};
use crate::cluster::clock::seconds_between;
use crate::cluster::history::History;

const MEMORY_ROWS: u64 = 20;

pub(in crate::cluster) fn report(
    history: &History,
    soak: &Soak,
    report: &mut Report,
) -> Result<()> {
    churn(soak, report);
    memory(history, soak, report);
    let growth = Vec::from_iter(soak.growth(history));
    for silo in &growth {
        report.note(format!(
            "Silo {}: {} in the second quarter, {} in the last, {}. {} (the limit is {}).",
            silo.silo,
            shown(silo.early_bytes),
            shown(silo.late_bytes),
            figure::change(silo.ratio()),
            if silo.is_flat() { "Flat" } else { "NOT FLAT" },
            figure::change(1.0 + TOLERANCE),
        ));
    }
    let fields = json!({
        "replacements": soak.replacements, "visits": soak.visits, "totals": soak.totals,
        "growth": growth,
    });
    report.field("soak", fields)
}

/// The last sample of each running silo, for the progress bar.
pub(super) fn latest_memory(history: &History) -> String {
    let sizes = history.memory.last().into_iter().flat_map(|it| &it.1);
    let sizes = sizes.map(|(silo, &bytes)| format!("silo {silo}: {}", shown(Some(bytes))));
    Vec::from_iter(sizes).join(", ")
}

fn churn(soak: &Soak, report: &mut Report) {
    let visits = &soak.visits;
    let columns = [
        ("Silos replaced", soak.replacements as u64),
        ("Clients", visits.clients),
        ("Guests", visits.guests),
        ("Failed", visits.failures.values().map(|it| it.count).sum()),
        ("Streams read", visits.streams_read),
        ("Streams cut", visits.streams_cut),
        ("Reminders", soak.totals.reminders),
        ("Collections", soak.totals.collections),
    ];
    let mut table = Table::new(columns.map(|(name, _)| name));
    table.row(columns.map(|(_, count)| count.to_string()));
    report.table(table);
    for (name, failures) in &visits.failures {
        let (count, message) = (failures.count, &failures.first_message);
        report.note(format!("{count} failed as {name}: {message}"));
    }
}

fn memory(history: &History, soak: &Soak, report: &mut Report) {
    let names = (0..soak.lasting).map(|silo| format!("Silo {silo}"));
    let mut table = Table::new(["Median RSS until".to_owned()].into_iter().chain(names));
    for row in 0..MEMORY_ROWS {
        let part = growth::part(&soak.span, row, MEMORY_ROWS);
        let until = format!("{:.1} s", seconds_between(soak.span.start, part.end));
        let size = |silo| shown(growth::median(history, silo, part.clone()));
        table.row([until].into_iter().chain((0..soak.lasting).map(size)));
    }
    report.table(table);
}

fn shown(bytes: Option<u64>) -> String {
    figure::bytes(bytes.map_or(f64::NAN, |bytes| bytes as f64))
}
