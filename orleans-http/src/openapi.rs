//! The gateway's description in OpenAPI 3.1.

use std::collections::BTreeSet;

use orleans_core::ErrorKind;
use orleans_runtime::__private::inspect::shape::MethodShapes;
use orleans_runtime::__private::inspect::{InterfaceInfo, KeyForm, MethodInfo};
use serde_json::{Map, Value, json};

use crate::catalog::Exposed;
use crate::problem::MEDIA_TYPE;
use crate::schema::{Components, Schemas, reference};

pub(crate) struct Settings<'a> {
    pub(crate) exposed: &'a Exposed,
    pub(crate) forwarded: &'a [String],
    pub(crate) needs_token: bool,
}

struct Writer<'a> {
    settings: &'a Settings<'a>,
    paths: Map<String, Value>,
    ids: BTreeSet<String>,
}

pub(crate) fn document(interfaces: &[InterfaceInfo], settings: &Settings<'_>) -> Value {
    let mut components = Components::default();
    components.0.insert("Problem".to_owned(), problem(None));
    let mut writer = Writer {
        settings,
        paths: Map::new(),
        ids: BTreeSet::new(),
    };
    for interface in interfaces {
        let methods = Vec::from_iter(interface.methods.iter().filter_map(|method| {
            Some((
                settings.exposed.name_for(interface, method)?,
                method,
                method.shapes.as_ref()?,
            ))
        }));
        let topic = settings
            .exposed
            .topic_for(interface)
            .zip(interface.event.as_ref());
        let shapes = methods
            .iter()
            .flat_map(|(.., it)| [&it.arguments, &it.value].into_iter().chain(&it.error));
        let schemas = components.add(interface, shapes.chain(topic.map(|(_, event)| event)));
        for (name, method, shapes) in methods {
            writer.method(interface, name, method, shapes, &schemas);
        }
        if let Some((name, event)) = topic {
            writer.topic(name, schemas.of(event));
        }
    }
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Grains", "version": "1" },
        "servers": [{ "url": "." }],
        "paths": writer.paths,
        "components": { "schemas": components.0 },
    });
    if settings.needs_token {
        document["components"]["securitySchemes"] =
            json!({ "token": { "type": "http", "scheme": "bearer" } });
        document["security"] = json!([{ "token": [] }]);
    }
    document
}

impl Writer<'_> {
    fn method(
        &mut self,
        interface: &InterfaceInfo,
        name: &str,
        method: &MethodInfo,
        shapes: &MethodShapes,
        schemas: &Schemas,
    ) {
        let (key, mut parameters) = match interface.key_form {
            KeyForm::Unit => ("-", Vec::new()),
            KeyForm::String => ("{key}", vec![key_parameter("The grain's key.")]),
            KeyForm::Other => {
                let about = format!(
                    "The grain's key, a `{}`. Its parts have `/` between them.",
                    interface.key
                );
                ("{key}", vec![key_parameter(&about)])
            }
        };
        if method.transaction {
            let about = "For 24 hours after it commits, a call with the same key gets its reply and runs nothing.";
            parameters.push(header("Idempotency-Key", about));
        }
        let value = schemas.of(&shapes.value);
        let mut responses = responses(match method.streams {
            true => events("The items, and then the event `end` or `error`.", value),
            false => {
                json!({ "description": "The result.", "content": { "application/json": { "schema": value } } })
            }
        });
        if let Some(error) = &shapes.error {
            responses["422"] = failure("The method's own error.", problem(Some(schemas.of(error))));
        }
        let arguments = schemas.of(&shapes.arguments);
        let mut operation = self.operation(name, &method.name, parameters, responses);
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/json": { "schema": arguments } } });
        self.paths.insert(
            format!("/grains/{name}/{key}/{}", method.name),
            json!({ "post": operation }),
        );
    }

    fn topic(&mut self, name: &str, event: Value) {
        let from = json!({
            "name": "from",
            "in": "query",
            "description": "The offset of the first event. The default is 0.",
            "schema": { "type": "integer", "minimum": 0 },
        });
        let last = header(
            "Last-Event-ID",
            "Resumes after this offset, in place of `from`.",
        );
        let parameters = vec![
            key_parameter("The text form of the stream's key."),
            from,
            last,
        ];
        let responses = responses(events(
            "The events, each with its offset for its id.",
            event,
        ));
        let operation = self.operation("topics", name, parameters, responses);
        self.paths.insert(
            format!("/topics/{name}/{{key}}"),
            json!({ "get": operation }),
        );
    }

    fn operation(
        &mut self,
        group: &str,
        name: &str,
        mut parameters: Vec<Value>,
        responses: Value,
    ) -> Value {
        let forwarded = BTreeSet::from_iter(
            self.settings
                .forwarded
                .iter()
                .filter(|it| *it != "tracestate"),
        );
        parameters.extend(
            forwarded
                .into_iter()
                .map(|name| header(name, "It is passed on to the grain.")),
        );
        // Generators make a function's name of it.
        let mut id = format!("{group}_{name}").replace(['-', '.'], "_");
        while !self.ids.insert(id.clone()) {
            id += "_2";
        }
        json!({ "operationId": id, "tags": [group], "parameters": parameters, "responses": responses })
    }
}

fn key_parameter(about: &str) -> Value {
    json!({ "name": "key", "in": "path", "required": true, "description": about, "schema": { "type": "string" } })
}

fn header(name: &str, about: &str) -> Value {
    json!({ "name": name, "in": "header", "description": about, "schema": { "type": "string" } })
}

/// OpenAPI 3.1 has no word for the schema of each event. `itemSchema` is that of 3.2.
fn events(about: &str, data: Value) -> Value {
    let data =
        json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": data });
    let stream = json!({ "schema": { "type": "string" }, "x-itemSchema": { "properties": { "data": data } } });
    json!({ "description": about, "content": { "text/event-stream": stream } })
}

fn responses(success: Value) -> Value {
    let mut responses = json!({ "200": success });
    for (status, about) in [
        ("400", "The arguments or the key are wrong."),
        ("403", "It was denied."),
        ("404", "There is no such name."),
        ("429", "The grain or a silo is overloaded."),
        ("503", "A silo or the store is away."),
        ("504", "The deadline passed."),
        ("default", "It failed otherwise."),
    ] {
        responses[status] = failure(about, reference("Problem"));
    }
    responses
}

fn failure(about: &str, schema: Value) -> Value {
    json!({ "description": about, "content": { MEDIA_TYPE: { "schema": schema } } })
}

fn problem(app_error: Option<Value>) -> Value {
    let kinds = Vec::from_iter(ErrorKind::ALL.iter().map(|kind| format!("`{kind:?}`"))).join(", ");
    let mut schema = json!({
        "type": "object",
        "properties": {
            "title": { "type": "string" },
            "status": { "type": "integer" },
            "detail": { "type": "string" },
            "kind": { "type": "string", "description": format!("`App`, {kinds}, or a later release's.") },
            "outcome": { "type": "string", "description": "`NotRun`, `Ran` or `Unknown`." },
        },
        "required": ["title", "status", "detail", "kind", "outcome"],
    });
    if let Some(error) = app_error {
        schema["properties"]["error"] = error;
    }
    schema
}
