//! The settings that belong to the process, or to the builder, and not to `SiloConfig`.

use std::num::NonZero;

use orleans_core::cpus::CpuSet;
use orleans_runtime::__private::Preset;
use orleans_runtime::__private::settings::{Form, Setting, Settings, Text};

use super::logs::{LogFilter, LogFormat};
use super::secret::StoreUrl;
use crate::{Error, ErrorKind, Result, SiloBuilder, Tls};

const MAX_WORKERS: usize = 4096;

pub(super) struct Process {
    listen: String,
    admin: Option<String>,
    store: Option<String>,
    /// Whether the program gave its builder a store, by URL or otherwise.
    has_own_store: bool,
    tls_ca: Option<String>,
    tls_cert: Option<String>,
    tls_key: Option<String>,
    insecure: bool,
    pub(super) workers: Option<usize>,
    pin: Option<CpuSet>,
    numa_node: Option<usize>,
    pub(super) log: LogFilter,
    pub(super) log_format: LogFormat,
}

impl Settings for Process {
    const ALL: &[Setting<Self>] = orleans_runtime::__settings! {
        listen: HostAndPort, "Where to accept clients and other silos. Port 0 picks a free one.";
        admin: Option<HostAndPort>, "Where to serve /healthz, /readyz and /metrics over HTTP.";
        store: Option<StoreUrl>,
            "memory:, sqlite://PATH or postgres://... If not set, orleans.db, made when needed.";
        tls_ca: Option<FileName>, "The PEM file of the authorities that peers must be signed by.";
        tls_cert: Option<FileName>, "The PEM file of this silo's certificate.";
        tls_key: Option<FileName>, "The PEM file of this silo's private key.";
        insecure: bool, "Allow listening beyond loopback without TLS.";
        workers: Option<usize>, "Worker threads. If not set, one for each CPU the silo may use.";
        pin: Option<CpuSet>, "Keep the silo on these CPUs, such as 0-3,8. Linux only.";
        numa_node: Option<usize>, "Keep the silo on this NUMA node's CPUs. Linux only.";
        log: LogFilter, "The level to log at, and any exceptions: warn,orleans=debug.";
        log_format: LogFormat, "Whether logs are text or json.";
    };

    fn check(&self) -> Result<()> {
        if let Some(workers) = self.workers.filter(|n| !(1..=MAX_WORKERS).contains(n)) {
            return Err(wrong(format!(
                "`workers` is {workers}, but must be from 1 to {MAX_WORKERS}"
            )));
        }
        self.cpus()?;
        self.tls().map(drop)
    }
}

impl Process {
    pub(super) fn of(preset: &Preset) -> Self {
        Self {
            listen: (preset.listen.as_deref().unwrap_or("127.0.0.1:11111")).to_owned(),
            admin: preset.admin.clone(),
            store: preset.store.clone(),
            has_own_store: preset.has_store,
            tls_ca: None,
            tls_cert: None,
            tls_key: None,
            insecure: preset.insecure,
            workers: None,
            pin: None,
            numa_node: None,
            log: LogFilter::default(),
            log_format: LogFormat::Text,
        }
    }

    /// Pins this thread, and so all that it starts, and counts the workers that it then has room for.
    pub(super) fn take_cpus(&mut self) -> Result<()> {
        if let Some(cpus) = self.cpus()? {
            cpus.pin_current_thread()?;
        }
        let available = std::thread::available_parallelism().map_or(1, NonZero::get);
        self.workers.get_or_insert(available);
        Ok(())
    }

    pub(super) fn apply_to(self, mut builder: SiloBuilder) -> Result<SiloBuilder> {
        if let Some(tls) = self.tls()? {
            builder = builder.tls(tls);
        }
        if let Some(address) = self.admin {
            builder = builder.admin(address);
        }
        builder = match self.store {
            Some(url) => builder.store(url),
            None if self.has_own_store => builder,
            None => builder.store_when_needed("orleans.db"),
        };
        Ok(builder.listen(self.listen).insecure(self.insecure))
    }

    fn cpus(&self) -> Result<Option<CpuSet>> {
        match (&self.pin, self.numa_node) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(wrong("set `pin` or `numa_node`, but not both")),
            (Some(cpus), None) => match cpus.check() {
                Ok(()) => Ok(Some(cpus.clone())),
                Err(error) => Err(error.context("`pin`")),
            },
            (None, Some(node)) => {
                (CpuSet::of_numa_node(node).map(Some)).map_err(|error| error.context("`numa_node`"))
            }
        }
    }

    fn tls(&self) -> Result<Option<Tls>> {
        let missing = match (&self.tls_ca, &self.tls_cert, &self.tls_key) {
            (None, None, None) => return Ok(None),
            (Some(ca), Some(cert), Some(key)) => {
                return Tls::from_pem_files(ca, cert, key).map(Some);
            }
            (None, ..) => "tls_ca",
            (_, None, _) => "tls_cert",
            _ => "tls_key",
        };
        Err(wrong(format!("TLS also needs `{missing}`")))
    }
}

fn wrong(message: impl std::fmt::Display) -> Error {
    Error::not_run(ErrorKind::Config, message)
}

struct HostAndPort;

impl Text for HostAndPort {
    type Value = String;
    const FORM: Form = Form::Text("ADDR");

    fn read(text: &str) -> Result<String, String> {
        match text.rsplit_once(':') {
            _ if text.contains(['/', '@']) => Err("it must be host:port, and not a URL".to_owned()),
            Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => {
                Ok(text.to_owned())
            }
            _ => Err(format!("`{text}` is not host:port, like 127.0.0.1:11111")),
        }
    }

    fn show(address: &String) -> Option<String> {
        Some(address.clone())
    }
}

struct FileName;

impl Text for FileName {
    type Value = String;
    const FORM: Form = Form::Text("FILE");

    fn read(text: &str) -> Result<String, String> {
        // Errors and `--print-config` show a file's name, which must not be a pasted key.
        if text.contains("-----BEGIN") {
            return Err("it takes the name of a PEM file, and not its contents".to_owned());
        }
        Ok(text.to_owned())
    }

    fn show(path: &String) -> Option<String> {
        Some(path.clone())
    }
}
