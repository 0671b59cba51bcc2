//! Holds the names that programs show to `golden/names.txt`.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

const NAMES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/golden/names.txt");

/// Fails unless `found` is exactly what the list has under `[section]`.
#[track_caller]
pub fn assert_promised(section: &str, found: impl IntoIterator<Item = String>) {
    let heading = format!("[{section}]");
    let names = std::fs::read_to_string(NAMES).unwrap();
    let lines = names.lines().skip_while(|line| *line != heading).skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    let promised: BTreeSet<_> = lines.map(str::to_owned).collect();
    let found: BTreeSet<_> = found.into_iter().collect();

    let gone = Vec::from_iter(promised.difference(&found));
    assert!(gone.is_empty(), "promised in {heading}, and gone: {gone:?}");
    let new = String::from_iter(found.difference(&promised).map(|name| format!("{name}\n")));
    assert!(
        new.is_empty(),
        "add these to test/golden/names.txt, for good:\n{heading}\n{new}"
    );
    assert!(!found.is_empty(), "nothing was found for {heading}");
}

/// What the help of `program` offers: commands, flags, their variables and their possible values.
pub fn command_line(program: &str) -> BTreeSet<String> {
    let help = help_of(program, None);
    let shared = flags(&help);
    let mut names = shared.clone();
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in commands.map_while(|line| line.split_whitespace().next()) {
        if command != "help" {
            let own = flags(&help_of(program, Some(command)));
            names.extend(
                own.difference(&shared)
                    .map(|flag| format!("{command} {flag}")),
            );
            names.insert(command.to_owned());
        }
    }
    names
}

fn help_of(program: &str, command: Option<&str>) -> String {
    let output = Command::new(program)
        .env_clear()
        .args(command)
        .arg("-h")
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

fn flags(help: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    // Arguments come before the flags.
    let mut flag = "ARGUMENT";
    for line in help.lines().map(str::trim_start) {
        if line.starts_with('-') {
            let word = line.split(' ').find(|word| word.starts_with("--")).unwrap();
            flag = word.split('[').next().unwrap();
            names.insert(flag.to_owned());
        }
        let between = |start| Some(line.split_once(start)?.1.split_once(['=', ']'])?.0);
        names.extend(between("[env: ").map(|variable| format!("{flag} ${variable}")));
        let values = between("[possible values: ").map(|values| values.split(", "));
        names.extend(
            values
                .into_iter()
                .flatten()
                .map(|value| format!("{flag}={value}")),
        );
    }
    names
}

/// The path of every field in `value`, after `root`. The keys inside `opaque` fields are data.
pub fn fields(root: &str, value: &Value, opaque: &[&str]) -> Vec<String> {
    match value {
        Value::Array(items) => {
            let inside = |item| fields(&format!("{root}[]"), item, opaque);
            items.iter().flat_map(inside).collect()
        }
        Value::Object(entries) => {
            let mut paths = Vec::new();
            for (name, value) in entries {
                let path = format!("{root}.{name}");
                if !opaque.contains(&&**name) {
                    paths.extend(fields(&path, value, opaque));
                }
                paths.push(path);
            }
            paths
        }
        _ => Vec::new(),
    }
}
