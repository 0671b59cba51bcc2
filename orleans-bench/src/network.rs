//! Clients over TCP, with or without TLS.

use std::path::PathBuf;

use anyhow::{Context, Result};
use orleans::{Client, SiloBuilder, Tls};
use tokio::runtime::Runtime;

use crate::silo::SiloHost;

/// The certificate of a client, and of the silo that it calls if that is in the same process.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct TlsFlags {
    /// The PEM file of the authority that signed the silos' certificates
    #[arg(long, value_name = "FILE", requires_all = ["tls_cert", "tls_key"], help_heading = "TLS")]
    tls_ca: Option<PathBuf>,
    /// The PEM file of the client's certificate. A silo in this process uses it too
    #[arg(long, value_name = "FILE", requires = "tls_ca", help_heading = "TLS")]
    tls_cert: Option<PathBuf>,
    /// The PEM file of its private key
    #[arg(long, value_name = "FILE", requires = "tls_ca", help_heading = "TLS")]
    tls_key: Option<PathBuf>,
}

impl TlsFlags {
    /// Whether the flags were given.
    pub fn is_on(&self) -> bool {
        self.tls_ca.is_some()
    }

    fn load(&self) -> Result<Option<Tls>> {
        match (&self.tls_ca, &self.tls_cert, &self.tls_key) {
            (Some(ca), Some(cert), Some(key)) => Ok(Some(Tls::from_pem_files(ca, cert, key)?)),
            _ => Ok(None),
        }
    }

    /// Has `silo` listen on a free port of loopback.
    pub fn listen(&self, silo: SiloBuilder) -> Result<SiloBuilder> {
        let silo = silo.listen("127.0.0.1:0");
        Ok(self.load()?.into_iter().fold(silo, SiloBuilder::tls))
    }

    /// A client of the silos at `addresses`.
    pub fn connect(&self, runtime: &Runtime, addresses: &[String]) -> Result<Client> {
        let mut client = Client::builder().addresses(addresses);
        if let Some(tls) = self.load()? {
            client = client.tls(tls);
        }
        Ok(runtime.block_on(client.connect())?)
    }

    /// A client of `host`'s silo, on the same runtime.
    pub fn connect_to(&self, host: &SiloHost) -> Result<Client> {
        let address = host
            .silo
            .local_addr()
            .context("the silo is not listening")?;
        self.connect(&host.runtime, &[address.to_string()])
    }
}
