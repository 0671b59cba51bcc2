//! Showing a store's URL without its password.

use orleans_runtime::__private::settings::{Form, Text};

/// Parameters whose values may be shown. Any other might be a password.
const HARMLESS: [&str; 6] = ["dbname", "host", "port", "sslmode", "sslrootcert", "user"];

/// A `String` that is shown without its secrets.
pub(super) struct StoreUrl;

impl Text for StoreUrl {
    type Value = String;
    const FORM: Form = Form::Text("URL");

    fn read(text: &str) -> Result<String, String> {
        match text.split_once(':') {
            Some(("memory" | "sqlite" | "postgres" | "postgresql", _)) => Ok(text.to_owned()),
            _ => Err("it must be `memory:`, `sqlite://PATH` or `postgres://...`".to_owned()),
        }
    }

    fn show(url: &String) -> Option<String> {
        Some(redact(url))
    }
}

/// Where a URL is too malformed to tell which part is the password, it hides all of it.
pub(super) fn redact(url: &str) -> String {
    let (scheme, rest) = match url.split_once("://") {
        _ if url.starts_with("memory:") || url.starts_with("sqlite:") => return url.to_owned(),
        Some((scheme, rest)) if !scheme.contains([':', ' ']) => (scheme, rest),
        _ => return "***".to_owned(),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, server) = place.rsplit_once('@').unwrap_or(("", place));
    let is_port = |after: &str| after.starts_with(|c: char| c.is_ascii_digit());
    let has_odd_colon = !server.starts_with('[') && !server.split(':').skip(1).all(is_port);
    if query.contains('@') || server.contains(['=', ' ']) || has_odd_colon {
        return format!("{scheme}://***");
    }
    let login = match login.split_once(':') {
        Some((user, _)) => format!("{user}:***@"),
        None if login.is_empty() => String::new(),
        None => format!("{login}@"),
    };
    let mut shown = format!("{scheme}://{login}{server}");
    for (index, parameter) in query.split_terminator('&').enumerate() {
        shown.push(if index == 0 { '?' } else { '&' });
        match parameter.split_once('=') {
            Some((name, _)) if HARMLESS.contains(&name) => shown += parameter,
            // A password may hold a `&`, so nothing after one is safe.
            _ => return shown + "***",
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_shown() {
        for (url, shown) in [
            ("sqlite://a@b.db", "sqlite://a@b.db"),
            ("postgres://app@db:5432/x", "postgres://app@db:5432/x"),
            ("postgres://app:pw@[::1]/x", "postgres://app:***@[::1]/x"),
            ("postgres://app:p@w/:@db/x", "postgres://app:***@db/x"),
            ("postgres://app:p?w@db/x", "postgres://***"),
            ("postgres://app:pw/x", "postgres://***"),
            ("postgres://db/x?password=p@w", "postgres://***"),
            ("postgres://db/x password=pw", "postgres://***"),
            (
                "postgres://db?sslmode=require&password=p&host=w",
                "postgres://db?sslmode=require&***",
            ),
            ("host=db password=pw", "***"),
            ("app:pw@db://", "***"),
        ] {
            assert_eq!(redact(url), shown);
        }
    }
}
