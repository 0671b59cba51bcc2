//! Reaching one silo, and through it the others.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use futures::future::join_all;
use orleans_runtime::__private::inspect::{self, Member, Status};
use orleans_runtime::{Client, ClientBuilder, Tls};

use crate::failure::{Failure, Result};
use crate::headers::{self, SetHeaders};

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// Any silo of the cluster. Several, with commas between them, are tried in turn
    #[arg(long, global = true, value_name = "ADDR", env = "ORLEANS_CONNECT")]
    #[arg(value_delimiter = ',', default_value = "127.0.0.1:11111")]
    connect: Vec<String>,
    /// How long to wait for a reply
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = crate::time)]
    timeout: Duration,
    /// Set a header of each call, for a silo's filters or the grain. It may be repeated
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = headers::parse)]
    header: Vec<(String, String)>,
    /// The PEM file of the authority that signed the silos' certificates
    #[arg(long, global = true, value_name = "FILE", env = "ORLEANS_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// The PEM file of this client's certificate
    #[arg(long, global = true, value_name = "FILE", env = "ORLEANS_TLS_CERT")]
    tls_cert: Option<PathBuf>,
    /// The PEM file of this client's private key
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "ORLEANS_TLS_KEY",
        hide_env_values = true
    )]
    tls_key: Option<PathBuf>,
}

/// One silo of the cluster, and a client that is connected to it if it could be reached.
pub(crate) struct Silo {
    pub(crate) member: Member,
    pub(crate) client: orleans_core::Result<Client>,
}

impl Connection {
    /// A client for questions, which all go to the one silo that it reaches.
    pub(crate) async fn open(&self) -> Result<Client> {
        Ok(self
            .builder()?
            .addresses(&self.connect)
            .__connect_to_one()
            .await?)
    }

    /// A client for calls, which go to each grain's owner.
    pub(crate) async fn open_for_calls(&self) -> Result<Client> {
        Ok(self.builder()?.addresses(&self.connect).connect().await?)
    }

    /// Every silo that `status` lists. It must have come from `entry`, which is used for its silo.
    pub(crate) async fn silos(&self, entry: &Client, status: &Status) -> Result<Vec<Silo>> {
        let members = self.members(status).into_iter();
        let silos = members.map(async |member| {
            let client = if Self::is_entry(&member, status) {
                Ok(entry.clone())
            } else {
                self.open_to(&member).await?
            };
            Ok(Silo { member, client })
        });
        join_all(silos).await.into_iter().collect()
    }

    pub(crate) async fn all_silos(&self, entry: &Client) -> Result<Vec<Silo>> {
        self.silos(entry, &inspect::status(entry).await?).await
    }

    /// By address. A silo that is in no cluster is the one member of its own.
    pub(crate) fn members(&self, status: &Status) -> Vec<Member> {
        let mut members = status.members.clone();
        if !members.iter().any(|member| Self::is_entry(member, status)) {
            members.push(Member {
                id: status.id.clone().unwrap_or_default(),
                address: Some(self.connect.join(",")),
                shards: status.shards.clone(),
            });
        }
        members.sort_by(|a, b| a.address.cmp(&b.address));
        members
    }

    pub(crate) fn is_entry(member: &Member, status: &Status) -> bool {
        member.id == status.id.as_deref().unwrap_or_default()
    }

    /// The outer error is the command's own, and the inner one that silo's.
    pub(crate) async fn open_to(&self, member: &Member) -> Result<orleans_core::Result<Client>> {
        Ok(match &member.address {
            Some(address) => self.builder()?.address(address).__connect_to_one().await,
            None => Err(orleans_core::Error::failed("it listens on no port")),
        })
    }

    fn builder(&self) -> Result<ClientBuilder> {
        let headers = SetHeaders(self.header.clone());
        let builder = Client::builder().call_timeout(self.timeout).filter(headers);
        match (&self.tls_ca, &self.tls_cert, &self.tls_key) {
            (None, None, None) => Ok(builder),
            (_, _, Some(key)) if key.to_string_lossy().contains("-----BEGIN") => Err(
                Failure::usage("--tls-key takes the name of a PEM file, and not its contents"),
            ),
            (Some(ca), Some(cert), Some(key)) => match Tls::from_pem_files(ca, cert, key) {
                Ok(tls) => Ok(builder.tls(tls)),
                Err(error) => Err(Failure::usage(error.to_string())),
            },
            _ => Err(Failure::usage(
                "TLS needs all of --tls-ca, --tls-cert and --tls-key",
            )),
        }
    }
}

impl Silo {
    pub(crate) fn client(&self) -> orleans_core::Result<&Client> {
        self.client.as_ref().map_err(Clone::clone)
    }
}

/// What to call a silo in a message.
pub(crate) fn name(member: &Member) -> &str {
    member.address.as_deref().unwrap_or(&member.id)
}
