//! `orleans interfaces`, and finding an interface or a method by its name.

use std::io::{self, Write};

use clap::Args;
use futures::future::join_all;
use orleans_runtime::__private::inspect::{self, InterfaceInfo, MethodInfo};
use orleans_runtime::Client;
use serde_json::{Value, json};

use crate::cluster::{self, Connection};
use crate::failure::{Failure, Result};
use crate::terminal::{self, escaped, to_json};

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
