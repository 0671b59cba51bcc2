//! The names that a silo's program has promised to keep.

use orleans_tests::promised::{assert_promised, command_line, fields};

use crate::admin::{get, with_admin_port};
use crate::process::Program;

#[test]
fn no_flag_goes_away() {
    assert_promised("silo flags", command_line(env!("CARGO_BIN_EXE_hosted")));
}

#[tokio::test]
async fn no_setting_goes_away() {
    let config = Program::with("").printed_config().await;
    let (silo, grain) = config.split_once("\n[grain.").unwrap();
    let name = |line: &str| match line.split_once(" = ") {
        Some((name, _)) => Some(name.to_owned()),
        None => Some(line.strip_prefix("# ")?.strip_suffix(" is not set")?.into()),
    };
    assert_promised("silo settings", silo.lines().filter_map(name));
    assert_promised("grain settings", grain.lines().filter_map(name));
}

#[tokio::test]
async fn no_metric_or_label_goes_away() {
    let (silo, admin) = with_admin_port().await;
    silo.worker("a").await.panic().await.unwrap_err();
    let page = get(&admin, "/metrics").await.1;
    let series = page.lines().filter_map(|line| {
        if line.starts_with('#') {
            return line.strip_prefix("# TYPE ").map(str::to_owned);
        }
        let (name, labels) = line.split_once('{')?;
        let labels = labels.split(',').map(|it| it.split_once('=').unwrap().0);
        Some(format!("{name}{{{}}}", Vec::from_iter(labels).join(",")))
    });
    assert_promised("metrics", series);
    let operations = page.split("operation=\"").skip(1);
    let operations = operations.map(|rest| rest.split_once('"').unwrap().0.to_owned());
    assert_promised("values of the label operation", operations);
}

#[tokio::test]
async fn no_field_of_the_listening_event_goes_away() {
    let mut silo = Program::with("--log-format json").start().await;
    let event = serde_json::from_str(&silo.logged("listening").await).unwrap();
    assert_promised("JSON of the log", fields("listening", &event, &[]));
}
