//! Mutual TLS.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use orleans_core::queue::{Contentions, Mutex};

use orleans_core::{Error, ErrorKind, Result};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use super::link::broken;
use super::socket::Socket;
use crate::message::Certificate;

/// The certificates and the key for mutual TLS 1.3, for a silo or a client.
///
/// Both ends must hold a certificate from an authority that the other trusts:
///
/// | | Extended key usage | DNS name |
/// |---|---|---|
/// | Silo | `serverAuth` and `clientAuth` | [`silo.orleans`](Self::SILO_NAME), whatever its address |
/// | Client | `clientAuth` | Any other, or none |
/// | Operator | `clientAuth` | [`operator.orleans`](Self::OPERATOR_NAME), and one of its own |
///
/// A peer without the silo's name and usage can neither serve clients nor join as a silo.
///
/// ```no_run
/// # use orleans::{Client, Result, Tls};
/// # async fn connect() -> Result<Client> {
/// let tls = Tls::from_pem_files("ca.pem", "billing.pem", "billing.key")?;
/// Client::builder().address("silo.example:11111").tls(tls).connect().await
/// # }
/// ```
#[derive(Clone)]
pub struct Tls(Arc<Current>);

/// How often a handshake looks whether the files have changed.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

struct Current {
    configs: ArcSwap<Configs>,
    files: Option<Mutex<Files>>,
}

/// The authorities, the certificate and the key.
struct Files {
    paths: [PathBuf; 3],
    /// Those in use.
    contents: [Vec<u8>; 3],
    /// The last that could not be used. They are tried again, since they may only be early.
    refused: Option<[Vec<u8>; 3]>,
    read_at: Instant,
}

fn read([ca, certificate, key]: &[PathBuf; 3]) -> Result<[Vec<u8>; 3]> {
    let read = |part, path: &Path| {
        std::fs::read(path).map_err(|error| bad(part)(format!("{}: {error}", path.display())))
    };
    Ok([
        read("CA", ca)?,
        read("certificate", certificate)?,
        read("key", key)?,
    ])
}

struct Configs {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    silo_verifier: Arc<WebPkiServerVerifier>,
    client_verifier: Arc<dyn ClientCertVerifier>,
    own_chain: Vec<CertificateDer<'static>>,
}

impl Tls {
    /// The DNS name that every silo's certificate carries.
    pub const SILO_NAME: &str = "silo.orleans";

    /// The DNS name that makes a client's certificate an operator's, beside its own name.
    pub const OPERATOR_NAME: &str = "operator.orleans";

    /// Takes, in PEM form, the authorities to trust, this end's certificate (then any
    /// intermediates), and its private key.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Config`] if one of them is malformed, or the key is not the certificate's.
    pub fn from_pem(
        ca: impl AsRef<[u8]>,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self> {
        let configs = Configs::from_pem([ca.as_ref(), certificate.as_ref(), key.as_ref()])?;
        Ok(Self(Arc::new(Current {
            configs: ArcSwap::from_pointee(configs),
            files: None,
        })))
    }

    /// Reads what [`from_pem`](Self::from_pem) takes from three files. New connections use what the files then
    /// hold, so a renewed certificate needs no restart. Files that can't be used are logged and passed over.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Config`] if a file can't be read, and as for `from_pem`.
    pub fn from_pem_files(
        ca: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self> {
        let paths = [ca.as_ref(), certificate.as_ref(), key.as_ref()].map(Path::to_owned);
        let contents = read(&paths)?;
        let configs =
            ArcSwap::from_pointee(Configs::from_pem(contents.each_ref().map(Vec::as_slice))?);
        let files = Mutex::new(
            Files {
                paths,
                contents,
                refused: None,
                read_at: Instant::now(),
            },
            &Contentions::default(),
        );
        Ok(Self(Arc::new(Current {
            configs,
            files: Some(files),
        })))
    }

    /// The settings for a new connection.
    fn renewed(&self) -> Arc<Configs> {
        if let Some(mut files) = self.0.files.as_ref().map(Mutex::lock)
            && files.read_at.elapsed() >= LOOK_AGAIN
        {
            files.read_at = Instant::now();
            // A file may be missing for a moment while it is replaced.
            if let Some(contents) = read(&files.paths).ok().filter(|it| *it != files.contents) {
                match self.renew(&contents) {
                    Ok(()) => {
                        tracing::info!("the renewed TLS files are in use");
                        files.contents = contents;
                    }
                    Err(_) if files.refused.as_ref() == Some(&contents) => {}
                    Err(error) => {
                        tracing::warn!(%error, "the TLS files have changed, but the earlier ones stay in use");
                        files.refused = Some(contents);
                    }
                }
            }
        }
        self.0.configs.load_full()
    }

    fn renew(&self, contents: &[Vec<u8>; 3]) -> Result<()> {
        let new = Configs::from_pem(contents.each_ref().map(Vec::as_slice))?;
        if self.0.configs.load().claims_to_be_silo() {
            new.check_own_is_silo()?;
        }
        self.0.configs.store(Arc::new(new));
        Ok(())
    }

    pub(super) async fn accept<S: Socket>(&self, socket: S) -> Result<TlsStream<S>> {
        let accepted = self.renewed().acceptor.accept(socket).await;
        Ok(accepted.map_err(broken)?.into())
    }

    pub(super) async fn connect<S: Socket>(&self, socket: S) -> Result<TlsStream<S>> {
        let connected = self.renewed().connector.connect(silo_name(), socket).await;
        Ok(connected.map_err(broken)?.into())
    }

    /// Checks that this end's own certificate lets it act as a silo, which both accepts and dials.
    pub(super) fn check_own_is_silo(&self) -> Result<()> {
        self.0.configs.load().check_own_is_silo()
    }

    pub(super) fn check_is_silo(&self, chain: &[CertificateDer<'_>]) -> Result<()> {
        self.0.configs.load().check_is_silo(chain)
    }
}

impl Configs {
    fn from_pem([ca, certificate, key]: [&[u8]; 3]) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for authority in certificates(ca).map_err(bad_pem("CA"))? {
            roots.add(authority).map_err(bad("CA"))?;
        }
        let chain = certificates(certificate).map_err(bad_pem("certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(bad_pem("key"))?;
        Self::new(roots.into(), chain, key)
    }

    /// Even if its certificate has expired.
    fn claims_to_be_silo(&self) -> bool {
        (self.own_chain.first()).is_some_and(|own| {
            Certificate::new(own)
                .names
                .iter()
                .any(|it| it == Tls::SILO_NAME)
        })
    }

    fn check_own_is_silo(&self) -> Result<()> {
        let chain = &self.own_chain;
        let checked = (self.check_is_silo(chain)).and_then(|()| self.check_can_dial(chain));
        checked.map_err(|error| error.with_kind(ErrorKind::Config).context("tls"))
    }

    fn check_can_dial(&self, chain: &[CertificateDer<'_>]) -> Result<()> {
        let verified = match chain {
            [] => Err(rustls::Error::NoCertificatesPresented),
            [own, intermediates @ ..] => {
                (self.client_verifier).verify_client_cert(own, intermediates, UnixTime::now())
            }
        };
        verified.map(drop).map_err(|cause| {
            let message = format_args!(
                "to dial other silos, a silo's certificate and its intermediates need the usage \
                 clientAuth too: {cause}"
            );
            Error::not_run(ErrorKind::Config, message)
        })
    }

    fn check_is_silo(&self, chain: &[CertificateDer<'_>]) -> Result<()> {
        let verified = match chain {
            [] => Err(rustls::Error::NoCertificatesPresented),
            [own, intermediates @ ..] => (self.silo_verifier).verify_server_cert(
                own,
                intermediates,
                &silo_name(),
                &[],
                UnixTime::now(),
            ),
        };
        verified.map(drop).map_err(|cause| {
            let needs = format_args!("the usage serverAuth and the name {}", Tls::SILO_NAME);
            let message = format_args!("not a silo's certificate, which has {needs}: {cause}");
            Error::not_run(ErrorKind::Denied, message)
        })
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl Configs {
    fn new(
        roots: Arc<RootCertStore>,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self> {
        // Named, because rustls panics rather than choose when a program links two providers.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds anywhere"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let versions = &[&rustls::version::TLS13];
        let client_verifier =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let client_verifier = client_verifier.build().map_err(bad("CA"))?;
        let silo_verifier = WebPkiServerVerifier::builder_with_provider(roots, provider.clone());
        let silo_verifier = silo_verifier.build().map_err(bad("CA"))?;

        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)
            .map_err(bad("version"))?
            .with_client_cert_verifier(client_verifier.clone())
            .with_single_cert(chain.clone(), key.clone_key())
            .map_err(bad("certificate and key"))?;
        // Connections are long-lived, and a resumed session would skip the certificate's expiry.
        server.send_tls13_tickets = 0;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .map_err(bad("version"))?
            .with_webpki_verifier(silo_verifier.clone())
            .with_client_auth_cert(chain.clone(), key)
            .map_err(bad("certificate and key"))?;

        Ok(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
            silo_verifier,
            client_verifier,
            own_chain: chain,
        })
    }
}

impl Certificate {
    pub(super) fn new(der: &CertificateDer<'_>) -> Self {
        let parsed = webpki::EndEntityCert::try_from(der).ok();
        let names = parsed.iter().flat_map(|it| it.valid_dns_names());
        Self {
            der: der.as_ref().into(),
            names: names.map(str::to_owned).collect(),
        }
    }
}

fn silo_name() -> ServerName<'static> {
    ServerName::try_from(Tls::SILO_NAME).expect("a valid DNS name")
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    if found.is_empty() {
        return Err(pem::Error::NoItemsFound);
    }
    Ok(found)
}

fn bad<E: fmt::Display>(part: &'static str) -> impl FnOnce(E) -> Error {
    move |cause| Error::not_run(ErrorKind::Config, format_args!("TLS {part}: {cause}"))
}

/// The parser's own messages can quote the input, which may be a secret.
fn bad_pem(part: &'static str) -> impl FnOnce(pem::Error) -> Error {
    move |error| match error {
        pem::Error::NoItemsFound => bad(part)("none found; it must be in PEM form"),
        _ => bad(part)("malformed PEM"),
    }
}
