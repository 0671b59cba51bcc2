//! Reads a libpq URL. No error quotes any of it, as a misplaced password could be anywhere.

use std::time::Duration;

use orleans_core::{Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use crate::tls::Settings;

/// Passed on to the driver.
const DRIVER: &[&str] = &[
    "user",
    "password",
    "dbname",
    "host",
    "hostaddr",
    "port",
    "options",
    "sslnegotiation",
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "channel_binding",
    "load_balance_hosts",
];
/// Settings that the store makes for itself, and hints that hosted services add for other clients.
const IGNORED: &[&str] = &[
    "application_name",
    "target_session_attrs",
    "supa",
    "connection_limit",
    "pool_timeout",
];

pub(crate) fn parse(url: &str) -> Result<(Config, Settings)> {
    let Some(rest) = url
        .strip_prefix("postgres://")
        .or_else(|| url.strip_prefix("postgresql://"))
    else {
        return Err(bad("it must start with postgres://"));
    };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    // Otherwise a piece of the password could be taken for a host or a database, and be reported.
    let authority = address
        .split_once('/')
        .map_or(address, |(authority, _)| authority);
    if rest.matches('@').count() > usize::from(authority.contains('@')) {
        return Err(bad(
            "write @, / and ? in a name or a password as %40, %2F and %3F",
        ));
    }

    let (mut tls, mut mode, mut kept) = (Settings::default(), None, Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let decoded = || Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match name {
            "sslmode" => mode = Some(value),
            "ssl" if value == "true" => mode = mode.or(Some("require")),
            "sslrootcert" => tls.roots = decoded(),
            "sslcert" => tls.certificate = decoded(),
            "sslkey" => tls.key = decoded(),
            _ if DRIVER.contains(&name) => kept.push(pair),
            _ if IGNORED.contains(&name) => {}
            _ => {
                let known = DRIVER.join(", ");
                return Err(bad(&format!(
                    "a parameter is not one of sslmode, sslrootcert, sslcert, sslkey, {known}"
                )));
            }
        }
    }
    let system = tls.roots.take_if(|roots| roots == "system").is_some();
    let mode = mode.unwrap_or(if system { "verify-full" } else { "prefer" });
    // Anybody can get a certificate from the system's roots, so there the chain alone proves nothing.
    let trusts_system = system || (mode == "verify-ca" && tls.roots.is_none());
    tls.verify_name = mode == "verify-full" || trusts_system;
    tls.verify_chain = tls.verify_name || tls.roots.is_some();

    let config = format!("postgres://{address}?{}", kept.join("&")).parse::<Config>();
    let mut config = config.map_err(|cause| bad(&crate::pool::describe(&cause)))?;
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(bad(
                "sslmode is disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    });
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(bad("it names no host"));
    }
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(2));
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(10));
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(Duration::from_secs(2));
    }
    config.keepalives_retries(3);
    Ok((config, tls))
}

pub(crate) fn bad(problem: &str) -> Error {
    Error::not_run(
        ErrorKind::Config,
        format_args!("bad PostgreSQL URL: {problem}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_hosted_services_hand_out() {
        for (query, verifies) in [
            (
                "sslmode=require&channel_binding=require&options=endpoint%3Dep-1",
                false,
            ),
            ("sslmode=require&supa=base-pooler.x", false),
            ("ssl=true", false),
            ("sslmode=verify-full", true),
            ("sslrootcert=system", true),
        ] {
            let (config, tls) = parse(&format!(
                "postgresql://me%40x:p%2Fw@db.invalid:6543/app?{query}"
            ))
            .unwrap();
            assert_eq!(
                (config.get_user(), config.get_password()),
                (Some("me@x"), Some(&b"p/w"[..]))
            );
            assert_eq!(
                (config.get_ssl_mode(), tls.verify_name),
                (SslMode::Require, verifies)
            );
        }
    }

    #[test]
    fn the_systems_roots_are_never_trusted_without_the_name() {
        let checks = |query| {
            let (_, tls) = parse(&format!("postgres://db.invalid/app?{query}")).unwrap();
            (tls.verify_chain, tls.verify_name)
        };
        assert_eq!(checks("sslmode=verify-ca"), (true, true));
        assert_eq!(checks("sslmode=verify-ca&sslrootcert=system"), (true, true));
        assert_eq!(
            checks("sslmode=verify-ca&sslrootcert=own.pem"),
            (true, false)
        );
    }

    #[test]
    fn errors_hold_no_password() {
        for url in [
            "mysql://me:secret@h/d",
            "postgres://me:a@secret@h/d",
            "postgres://me:1/secret@h/d",
            "postgres://me:1?secret@h/d",
            "postgres://me:secret/d",
            "postgres://h/d?password=a&secret",
            "postgres://me:secret@h/d?sslmode=secret",
        ] {
            let error = parse(url).err().expect(url);
            assert_eq!(error.kind(), ErrorKind::Config);
            assert!(!error.to_string().contains("secret"), "{error}");
        }
    }
}
