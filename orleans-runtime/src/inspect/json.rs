//! Calls in JSON text, to methods that were described at run time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use orleans_core::key::{self, AnyKey};
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::{InterfaceInfo, MethodInfo};
use crate::call::future::Call;
use crate::call::reference::decoding_for;
use crate::client::Client;
use crate::message::json::Encode;
use crate::message::{AnyValue, Codec, Interface, JSON, Method, Reply};
use crate::transaction::topics::{Topic, TopicRef};

/// Descriptions are kept for good, so a process makes only so many.
const MOST_DESCRIPTIONS: usize = 65_536;

/// Moves JSON text as it is.
const TEXT: Codec = Codec {
    encode: |text, out| text.peek::<Bytes>().map(|text| out.extend_from_slice(text)),
    decode: |text| Ok(AnyValue::new(Bytes::copy_from_slice(text))),
    owns_memory: true,
};

/// A method that can be called in JSON.
#[derive(Clone, Copy)]
pub struct JsonMethod {
    interface: &'static Interface,
    method: &'static Method,
}

/// What a call in JSON gives.
pub enum JsonReply {
    /// The method's value.
    Value(Bytes),
    /// Its `App` error.
    App(Bytes),
    /// The items of its `Updates`.
    Stream(BoxStream<'static, Result<Bytes>>),
}

/// An event of a topic.
pub struct JsonEvent {
    /// Its place in its stream.
    pub offset: u64,
    /// How many before it expired unread.
    pub missed: u64,
    /// Its value.
    pub text: Bytes,
}

/// An interface with this one method, for a caller that lacks its types.
fn describe(
    interface: &str,
    method: &str,
    streams: bool,
    is_transaction: bool,
) -> Result<&'static Interface> {
    type Descriptions = BTreeMap<(String, String, bool, bool), &'static Interface>;
    static ALL: LazyLock<Mutex<Descriptions>> =
        LazyLock::new(|| Mutex::new(BTreeMap::new(), &Contentions::default()));
    let (mut all, id) = (
        ALL.lock(),
        (
            interface.to_owned(),
            method.to_owned(),
            streams,
            is_transaction,
        ),
    );
    if all.len() >= MOST_DESCRIPTIONS && !all.contains_key(&id) {
        let message =
            format_args!("this process has been told of over {MOST_DESCRIPTIONS} methods");
        return Err(Error::not_run(ErrorKind::TooLarge, message));
    }
    Ok(all.entry(id).or_insert_with(|| {
        let mut described = Method {
            streams,
            arguments: TEXT,
            value: TEXT,
            app_error: TEXT,
            is_json: true,
            ..Method::new::<(), (), Error>(0, method.to_owned().leak(), true, &[], "")
        };
        if is_transaction && !streams {
            described = described.transactional(Box::leak(Box::new(described.wrappers())));
        }
        let name = interface.to_owned().leak();
        Box::leak(Box::new(Interface::new::<AnyKey>(
            name,
            0,
            "",
            vec![described].leak(),
        )))
    }))
}

impl JsonMethod {
    /// Prepares calls through `client`.
    pub fn new(client: &Client, interface: &InterfaceInfo, method: &MethodInfo) -> Result<Self> {
        let hosted = client
            .node
            .silo
            .as_ref()
            .and_then(|it| it.find(&interface.name));
        if let Some(hosted) = hosted {
            let (interface, method) = (hosted.interface, hosted.interface.method(&method.name)?);
            return Ok(Self { interface, method });
        }
        let interface = describe(
            &interface.name,
            &method.name,
            method.streams,
            method.transaction,
        )?;
        Ok(Self {
            interface,
            method: &interface.methods[0],
        })
    }

    /// Makes the call as a client outside any silo would, given the text form of the key. `prepare` may
    /// add headers and the like.
    pub async fn call(
        self,
        client: &Client,
        key: &str,
        arguments: Bytes,
        prepare: impl FnOnce(Call<Reply>) -> Call<Reply>,
    ) -> Result<JsonReply> {
        let Self { interface, method } = self;
        (interface.check_key)(key)?;
        let entry = client.node.entry(interface, key.as_bytes());
        let arguments = match method.is_json {
            true => AnyValue::new(arguments),
            false => decoding_for(&client.node, || (method.json.arguments)(&arguments))
                .map_err(|error| entry.name_in(error.context("the arguments"), method.name))?,
        };
        let call = Call::new(Ok(entry), method, arguments, Ok).by_client();
        let text = move |value: AnyValue, encode: Encode| {
            let mut text = Vec::new();
            let encoded = match method.is_json {
                true => value.open(),
                false => encode(&value, &mut text).map(|()| text.into()),
            };
            encoded.map_err(|it| {
                it.context("the result")
                    .with_outcome(method.outcome_without_result())
            })
        };
        match prepare(call).await? {
            Reply::Value(value) => text(value, method.json.value).map(JsonReply::Value),
            Reply::App(error) => text(error, method.json.app_error).map(JsonReply::App),
            Reply::Stream(items) => Ok(JsonReply::Stream(
                items
                    .map(move |item| text(item?, method.json.value))
                    .boxed(),
            )),
            Reply::Error(error) => Err(explained(error)),
            Reply::Done | Reply::Redirect => Err(Error::new(
                ErrorKind::Codec,
                Outcome::Unknown,
                "the silo gave no result",
            )),
        }
    }
}

/// A build without JSON takes a twin for a method that it lacks.
fn explained(error: Error) -> Error {
    let is_unknown = (error.kind(), error.outcome()) == (ErrorKind::UnknownMethod, Outcome::NotRun);
    if !is_unknown || !error.to_string().contains(JSON) {
        return error;
    }
    Error::not_run(
        ErrorKind::Unavailable,
        "the grain's silo runs a build without the feature `json`",
    )
}

/// The events of a topic from the offset `from` on, as a client outside any silo would read them. It
/// fails at once if the topic can't be read.
pub async fn read_topic(
    client: &Client,
    (topic, key): (&str, &str),
    from: u64,
    headers: Vec<(String, String)>,
) -> Result<BoxStream<'static, Result<JsonEvent>>> {
    let name = describe(topic, "", false, false)?.name;
    let stream: TopicRef<()> = client.topic(&Topic::new(name), key::parse::<AnyKey>(key)?);
    let events = stream.read_json(from, headers).await?;
    let events = events.map_ok(|it| JsonEvent {
        offset: it.offset,
        missed: it.missed,
        text: it.value,
    });
    Ok(events.boxed())
}
