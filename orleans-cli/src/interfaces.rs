//! `orleans interfaces`, and finding an interface or a method by its name.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use futures::future::join_all;
use orleans_runtime::__private::inspect::{self, InterfaceInfo, KeyForm, MethodInfo};
use orleans_runtime::Client;
use serde_json::{Value, json};

use crate::cluster::{self, Connection};
use crate::failure::{Failure, Result};
use crate::terminal::{self, escaped, to_json};

/// How long a silo has to say what it hosts.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Options {
    /// Show only this interface
    interface: Option<String>,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let all = of_cluster(connection, &connection.open().await?).await?;
    let shown = match &options.interface {
        Some(name) => vec![find(&all, name)?],
        None => all.iter().collect(),
    };
    if json {
        return Ok(terminal::print([to_json(&Vec::from_iter(
            shown.into_iter().map(for_json),
        ))])?);
    }
    let lines = shown.into_iter().flat_map(|interface| {
        let InterfaceInfo {
            name,
            key,
            version,
            methods,
            types,
            event,
            ..
        } = interface;
        let event = event.iter().map(|shape| format!("  each event: {shape}"));
        let types = types
            .iter()
            .map(|(name, shape)| format!("  type {name} = {shape}"));
        let methods = methods
            .iter()
            .map(|method| format!("  {}", signature(method)));
        [format!("{name} (key {key}, version {version})")]
            .into_iter()
            .chain(methods)
            .chain(event)
            .chain(types)
    });
    Ok(terminal::print(lines.map(|line| escaped(&line)))?)
}

/// Types are spelt as in the text. The gateway's OpenAPI document has them for programs.
fn for_json(interface: &InterfaceInfo) -> Value {
    let methods = interface.methods.iter().map(|method| {
        let MethodInfo { name, exclusive, arguments, returns, streams, .. } = method;
        json!({ "name": name, "exclusive": exclusive, "arguments": arguments, "returns": returns, "streams": streams })
    });
    let types = (interface.types.iter())
        .map(|(name, shape)| json!({ "name": name, "shape": shape.to_string() }));
    json!({
        "name": interface.name,
        "version": interface.version,
        "key": interface.key,
        "methods": Vec::from_iter(methods),
        "types": Vec::from_iter(types),
    })
}

/// The newest version of each interface that any silo hosts, by name.
pub(crate) async fn of_cluster(
    connection: &Connection,
    entry: &Client,
) -> Result<Vec<InterfaceInfo>> {
    let silos = connection.all_silos(entry).await?;
    let answers = join_all(
        silos
            .iter()
            .map(async |silo| inspect::interfaces(silo.client()?).await),
    );
    let mut all = Vec::new();
    for (silo, answer) in silos.iter().zip(answers.await) {
        match answer {
            Ok(hosted) => all.extend(hosted),
            Err(error) if silos.len() == 1 => return Err(error.into()),
            Err(error) => {
                let why = format!("leaving out {}: {error}", cluster::name(&silo.member));
                writeln!(io::stderr(), "warning: {}", escaped(&why))?;
            }
        }
    }
    InterfaceInfo::keep_newest(&mut all);
    Ok(all)
}

/// One grain, as a person names it.
#[derive(Args)]
pub(crate) struct Grain {
    /// The interface's name
    pub(crate) interface: String,
    /// The grain's key. A tuple's parts have `/` between them
    #[arg(allow_hyphen_values = true)]
    pub(crate) key: String,
}

impl Grain {
    /// A client of its cluster, and the text form of its key.
    pub(crate) async fn reach(&self, connection: &Connection) -> Result<(Client, String)> {
        let (client, form) = key_form(connection, &self.interface).await?;
        Ok((client, form.text(&self.key)))
    }
}

/// A client of the cluster, and what the keys of `interface` are like there.
pub(crate) async fn key_form(
    connection: &Connection,
    interface: &str,
) -> Result<(Client, KeyForm)> {
    let client = connection.open_for_calls().await?;
    let (all, failure) = inspect::cluster_interfaces(&client, PATIENCE).await?;
    match (find(&all, interface), failure) {
        (Ok(found), _) => Ok((client, found.key_form)),
        (Err(_), Some(failure)) => Err(failure.into()),
        (Err(unknown), None) => Err(unknown),
    }
}

pub(crate) fn find<'a>(all: &'a [InterfaceInfo], name: &str) -> Result<&'a InterfaceInfo> {
    all.iter().find(|it| it.name == name).ok_or_else(|| {
        let message = format!("there is no interface `{name}`; the cluster hosts:");
        Failure::with_hint(message, all.iter().map(|it| it.name.clone()))
    })
}

pub(crate) fn find_method<'a>(interface: &'a InterfaceInfo, name: &str) -> Result<&'a MethodInfo> {
    (interface.methods.iter().find(|it| it.name == name)).ok_or_else(|| {
        let message = format!("`{}` has no method `{name}`; it has:", interface.name);
        Failure::with_hint(message, interface.methods.iter().map(signature))
    })
}

pub(crate) fn signature(method: &MethodInfo) -> String {
    let mut signature = format!("{}(&", method.name);
    signature += if method.exclusive { "mut self" } else { "self" };
    for argument in &method.arguments {
        signature += &format!(", {}: {}", argument.name, argument.type_name);
    }
    match &*method.returns {
        "()" => signature + ")",
        returns => format!("{signature}) -> {returns}"),
    }
}
