//! Settings from `ORLEANS_*` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use super::nearest::{is_typo, nearest};
use super::plan::{GRAIN, Plan};

const PREFIX: &str = "ORLEANS_";

/// The file that `ORLEANS_CONFIG` names.
pub(super) fn config() -> Option<PathBuf> {
    std::env::var_os("ORLEANS_CONFIG").map(PathBuf::from)
}

/// Gives each variable that is no setting, with the nearest that is.
///
/// Only one that is a slip away from a setting is an error, since others use the prefix too:
/// Kubernetes defines `ORLEANS_PORT` and more for a service named `orleans`.
pub(super) fn apply(
    variables: impl Iterator<Item = (OsString, OsString)>,
    plan: &mut Plan,
) -> Result<Vec<(String, String)>, String> {
    let names = plan.entries().map(|entry| entry.name);
    let names: Vec<_> = (names.chain([GRAIN, "config"]).map(str::to_uppercase)).collect();
    let mut strays = Vec::new();
    for (variable, value) in variables {
        let variable = variable.to_string_lossy();
        let Some(name) = variable
            .strip_prefix(PREFIX)
            .filter(|name| !is_foreign(name))
        else {
            continue;
        };
        if !names.iter().any(|known| known == name) {
            let meant = nearest(name, names.iter()).map_or("", String::as_str);
            let nearest = format!("{PREFIX}{meant}");
            if is_typo(name, meant) {
                return Err(format!(
                    "{variable} is not a setting; the nearest is {nearest}"
                ));
            }
            strays.push((variable.into_owned(), nearest));
            continue;
        }
        let text = || (value.to_str()).ok_or_else(|| format!("{variable} is not UTF-8"));
        match &*name.to_lowercase() {
            "config" => {}
            GRAIN => plan.assign(text()?, &variable)?,
            name => plan.set(name, text()?, &variable)?,
        }
    }
    Ok(strays)
}

/// Whether it is for the `orleans` command or for tests, or describes a Kubernetes service.
fn is_foreign(name: &str) -> bool {
    let has_word = |word| name.split('_').any(|part| part == word);
    name == "CONNECT"
        || name == "GATEWAY_TOKEN"
        || name.starts_with("TEST_")
        || name.starts_with("REQUIRE_")
        || name.ends_with("SERVICE_HOST")
        || (has_word("PORT") && (has_word("SERVICE") || has_word("TCP")))
}
