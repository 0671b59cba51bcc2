//! An HTTP client for tests, which panics where it can't go on.

use serde_json::Value;

use crate::patiently;

/// A server on loopback.
#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    base: String,
}

/// A request that has yet to be sent.
pub struct Request(reqwest::RequestBuilder);

/// A whole response.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

/// A response of server-sent events.
pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

/// One of those. What it lacks is empty.
#[derive(Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: Value,
}

fn client() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "the project's provider")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy()
}

impl Http {
    /// Over plain HTTP.
    pub fn to(address: impl std::fmt::Display) -> Self {
        let client = client().tls_certs_only([]).build().unwrap();
        Self {
            client,
            base: format!("http://{address}"),
        }
    }

    /// Over HTTPS, trusting the certificate in `pem`.
    pub fn trusting(pem: &str, base: &str) -> Self {
        let trusted = reqwest::Certificate::from_pem(pem.as_bytes()).unwrap();
        Self {
            client: client().tls_certs_only([trusted]).build().unwrap(),
            base: base.to_owned(),
        }
    }

    /// A request with no body.
    pub fn request(&self, method: &str, path: &str) -> Request {
        Request(
            self.client
                .request(method.parse().unwrap(), format!("{}{path}", self.base)),
        )
    }

    /// A `GET`.
    pub fn get(&self, path: &str) -> Request {
        self.request("GET", path)
    }

    /// A `POST` of JSON.
    pub fn post(&self, path: &str, body: impl ToString) -> Request {
        self.request("POST", path).json(body)
    }
}

impl Request {
    /// Adds a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    /// Adds a body that claims to be JSON.
    pub fn json(self, body: impl ToString) -> Self {
        Self(self.0.body(body.to_string())).header("content-type", "application/json")
    }

    /// Sends it, and reads the response.
    pub async fn answer(self) -> Answer {
        let response = patiently(self.0.send()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer {
            status,
            headers,
            text: patiently(response.text()).await.unwrap(),
        }
    }

    /// Sends it. The response must be of events.
    pub async fn events(self) -> Events {
        let response = patiently(self.0.send()).await.unwrap();
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("no events, but {}", response.text().await.unwrap());
        }
        Events {
            response,
            unread: Vec::new(),
        }
    }
}

impl Answer {
    /// The body.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }
}

impl Events {
    /// The next that has data, unless the response has ended.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let Some(end) = self.unread.windows(2).position(|it| it == b"\n\n") else {
                self.unread
                    .extend(patiently(self.response.chunk()).await.unwrap()?);
                continue;
            };
            let text = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| {
                text.lines()
                    .find_map(|line| line.strip_prefix(name))
                    .map(str::trim)
            };
            if let Some(data) = field("data:") {
                let [name, id] =
                    ["event:", "id:"].map(|it| field(it).unwrap_or_default().to_owned());
                return Some(Event {
                    name,
                    id,
                    data: serde_json::from_str(data).unwrap(),
                });
            }
        }
    }
}
