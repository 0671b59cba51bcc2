//! The manual against the program.

use std::collections::{BTreeMap, BTreeSet};

use orleans::{GrainOptions, Silo};

use crate::admin::{get, with_admin_port};
use crate::process::Program;

const CONFIGURATION: &str = include_str!("../../../docs/configuration.md");
const OPERATIONS: &str = include_str!("../../../docs/operations.md");

/// The first two cells of the rows that start with code.
fn rows(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| {
            let mut cells = line
                .split('|')
                .skip(1)
                .map(|cell| cell.trim().trim_matches('`'));
            (cells.next().unwrap(), cells.next().unwrap())
        })
}

#[tokio::test]
async fn every_setting_is_listed_with_its_default() {
    let config = Program::with("").printed_config().await;
    let settings = config
        .lines()
        .filter_map(|line| match line.split_once(" = ") {
            Some((name, value)) => Some((name, value.trim_matches('"'))),
            None => Some((
                line.strip_prefix("# ")?.strip_suffix(" is not set")?,
                "none",
            )),
        });
    let mut defaults: BTreeMap<_, _> = settings.collect();
    let mut listed: BTreeMap<_, _> = rows(CONFIGURATION).collect();

    // The program and its test choose these four.
    let chosen = ["listen", "workers", "call_timeout", "max_overlap"];
    let [listen, _, call_timeout, max_overlap] = chosen.map(|name| {
        defaults.remove(name).unwrap();
        listed.remove(name).unwrap()
    });
    assert_eq!(listed, defaults);
    let help = Program::with("--help").finish().await.1;
    assert!(help.contains(&format!("[default: {listen}]")));
    let own = format!("{:?}{:?}", Silo::builder(), GrainOptions::new());
    assert!(own.contains(&format!("call_timeout: {call_timeout},")));
    assert!(own.contains(&format!("max_overlap: {max_overlap},")));
}

#[tokio::test]
async fn the_example_file_is_accepted() {
    let (_, example) = CONFIGURATION.split_once("```toml\n").unwrap();
    let (example, _) = example.split_once("```").unwrap();
    let program = Program::with("").file(example.replace("account", "worker"));
    assert!(program.printed_config().await.contains("mailbox = 1000 "));
}

#[tokio::test]
async fn every_metric_is_listed() {
    let (_silo, admin) = with_admin_port().await;
    let page = get(&admin, "/metrics").await.1;
    let served = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let listed = rows(OPERATIONS).filter(|(name, _)| name.starts_with("orleans_"));
    assert_eq!(listed.collect::<BTreeSet<_>>(), served.collect());
}

#[test]
fn the_alerts_use_only_listed_metrics() {
    let words = include_str!("../../../docs/alerts.yml")
        .split(|c: char| !c.is_ascii_lowercase() && c != '_');
    let used = BTreeSet::from_iter(
        words
            .filter(|it| it.starts_with("orleans_"))
            .map(|it| it.trim_end_matches("_bucket")),
    );
    let listed = BTreeSet::from_iter(rows(OPERATIONS).map(|(name, _)| name));
    assert!(used.len() > 10 && used.is_subset(&listed), "{used:?}");
}
