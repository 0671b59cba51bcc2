//! `orleans call`.

use std::io::{self, Read};
use std::sync::OnceLock;

use clap::Args;
use futures::StreamExt;
use orleans_core::key::KeyText;
use orleans_core::{CallError, ErrorKind, Outcome};
use orleans_runtime::__private::inspect::{self, InterfaceInfo, MethodInfo};
use orleans_runtime::__private::{self as runtime, Interface, Method};
use orleans_runtime::{Call, Client, Updates};

use crate::cluster::Connection;
use crate::failure::{Failure, Result};
use crate::interfaces::{self, find, find_method, signature};
use crate::terminal::{self, to_json, to_pretty_json};
use crate::value::{HasUuids, Value};

const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(Args)]
pub(crate) struct Options {
    /// The interface's name
    interface: String,
    /// The grain's key. A tuple's parts have `/` between them, and `()` is ''
    #[arg(allow_hyphen_values = true)]
    key: String,
    /// The method's name
    method: String,
    /// A JSON object with the arguments by name, or - to read one from standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// Wait only until the grain's mailbox has the call
    #[arg(long)]
    one_way: bool,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let client = connection.open().await?;
    // Most often the first silo knows, and the others need not be reachable.
    let mut all = inspect::interfaces(&client).await?;
    if (find(&all, &options.interface).and_then(|it| find_method(it, &options.method))).is_err() {
        all = interfaces::of_cluster(connection, &client).await?;
    }
    let interface = find(&all, &options.interface)?;
    let method = find_method(interface, &options.method)?;
    let target = Target {
        client: connection.open_for_calls().await?,
        interface,
        method,
    };
    let arguments = target.arguments(&options.arguments)?;
    let uuids = HasUuids::in_type(&method.returns);
    let explain = |error| target.explain(error);

    if options.one_way {
        let sent = target.call::<Value>(&options, arguments).send().await;
        sent.map_err(|error| explain(CallError::Runtime(error)))
    } else if method.streams {
        let call = target.call::<Updates<Value>>(&options, arguments);
        let mut items = call.await.map_err(explain)?;
        while let Some(item) = items.next().await {
            terminal::print([to_json(&item?.for_json(uuids))])?;
        }
        Ok(())
    } else {
        let call = target.call::<Value>(&options, arguments);
        let value = call.await.map_err(explain)?.for_json(uuids);
        Ok(terminal::print([if json {
            to_json(&value)
        } else {
            to_pretty_json(&value)
        }])?)
    }
}

struct Target<'a> {
    client: Client,
    interface: &'a InterfaceInfo,
    method: &'a MethodInfo,
}

impl Target<'_> {
    /// A silo ignores an argument that it doesn't know, so a misspelt one must be caught here.
    fn arguments(&self, text: &str) -> Result<Value> {
        let text = if text == "-" {
            &standard_input()?
        } else {
            text
        };
        let entries = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
            Ok(Value::Map(entries)) => entries,
            Ok(_) => return Err(self.misuse("the arguments must be a JSON object, by name")),
            Err(error) => return Err(self.misuse(format!("the arguments are not JSON: {error}"))),
        };
        let entries = entries.into_iter().map(|(key, value)| {
            let is_named = |name: &str| matches!(&key, Value::Text(key) if key == name);
            let Some(argument) = self.method.arguments.iter().find(|it| is_named(&it.name)) else {
                return Err(self.misuse(format!("there is no argument {}", to_json(&key))));
            };
            match value.for_wire(HasUuids::in_type(&argument.type_name)) {
                Ok(value) => Ok((key, value)),
                Err(why) => Err(self.misuse(format!("`{}`: {why}", argument.name))),
            }
        });
        entries.collect::<Result<_>>().map(Value::Map)
    }

    fn call<T: runtime::Value>(
        &self,
        options: &Options,
        arguments: Value,
    ) -> Call<T, CallError<Value>> {
        // The runtime wants descriptions that last, and the process makes just this one.
        static INTERFACE: OnceLock<Interface> = OnceLock::new();
        let interface = INTERFACE.get_or_init(|| {
            let (name, exclusive) = (self.method.name.clone().leak(), self.method.exclusive);
            let method = Method::new::<Value, T, CallError<Value>>(0, name, exclusive, &[], "");
            let (name, version) = (self.interface.name.clone().leak(), self.interface.version);
            Interface::new::<()>(name, version, "", vec![method].leak())
        });
        let key = self.key(&options.key);
        inspect::call(&self.client, interface, &key, 0, arguments)
    }

    /// The key's text form. The silo refuses any but the one right spelling.
    fn key(&self, typed: &str) -> String {
        match self.interface.key.rsplit("::").next() {
            Some("String") => {
                String::from_utf8_lossy(KeyText::of(&typed.to_owned()).as_bytes()).into()
            }
            Some("Uuid") => typed.to_ascii_lowercase(),
            Some("()") if typed == "()" => String::new(),
            _ => typed.to_owned(),
        }
    }

    fn explain(&self, error: CallError<Value>) -> Failure {
        match error {
            CallError::App(value) => Failure::App(value.for_json(HasUuids::in_type(""))),
            CallError::Runtime(error) => match (error.kind(), error.outcome()) {
                (ErrorKind::Codec, Outcome::NotRun) => self.misuse(error.to_string()),
                _ => Failure::Runtime(error),
            },
        }
    }

    fn misuse(&self, message: impl Into<String>) -> Failure {
        let InterfaceInfo { name, key, .. } = self.interface;
        let usage = format!("{name} (key {key}): {}", signature(self.method));
        Failure::with_hint(message, [usage])
    }
}

fn standard_input() -> Result<String> {
    let mut text = String::new();
    (io::stdin().take(MAX_INPUT_BYTES + 1)).read_to_string(&mut text)?;
    if text.len() as u64 > MAX_INPUT_BYTES {
        return Err(Failure::usage("the arguments are larger than 64 MiB"));
    }
    Ok(text)
}
