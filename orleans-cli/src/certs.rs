//! `orleans certs`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::{Args, value_parser};
use orleans_runtime::Tls;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, DnsName};
use serde::Serialize;

use crate::failure::{Failure, Result, at};
use crate::terminal::{self, escaped, to_json};

const AUTHORITY: &str = "Orleans cluster authority";
const AUTHORITY_DAYS: u32 = 7300;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Files that exist are kept, so running it again adds clients under the same authority.
#[derive(Args)]
pub(crate) struct Options {
    /// The folder for ca, silo and each client's .pem and .key. No file is ever replaced
    #[arg(long, value_name = "DIR", default_value = "certs")]
    out: PathBuf,
    /// The DNS name in a client's certificate, which filters see. It may be repeated
    #[arg(long, value_name = "NAME", default_value = "client", value_parser = client_name)]
    client: Vec<String>,
    /// The DNS name in an operator's certificate, which may also read, evict and purge any grain. It may be repeated
    #[arg(long, value_name = "NAME", value_parser = client_name)]
    operator: Vec<String>,
    /// For how long the silos' and clients' certificates hold
    #[arg(long, value_name = "N", default_value_t = 730, value_parser = value_parser!(u32).range(1..=3650))]
    days: u32,
}

#[derive(Default, Serialize)]
struct Files {
    written: Vec<String>,
    kept: Vec<String>,
}

pub(crate) fn run(options: Options, json: bool) -> Result {
    if let Some(name) = options
        .operator
        .iter()
        .find(|it| options.client.contains(it))
    {
        return Err(Failure::usage(format!(
            "`{name}` can't be both a client and an operator"
        )));
    }
    let folder = &options.out;
    fs::create_dir_all(folder).map_err(at(folder))?;
    let mut files = Files::default();
    let issuer = authority(folder, &mut files)?;

    let silo = ("silo", vec![Tls::SILO_NAME], vec![ServerAuth, ClientAuth]);
    let clients = (options.client.iter()).map(|name| (&**name, vec![&**name], vec![ClientAuth]));
    let operators = (options.operator.iter())
        .map(|name| (&**name, vec![&**name, Tls::OPERATOR_NAME], vec![ClientAuth]));
    for (stem, names, usages) in [silo].into_iter().chain(clients).chain(operators) {
        let pair = Pair::in_folder(folder, stem);
        if !pair.keep(&mut files)? {
            let key = KeyPair::generate()?;
            let certificate = holder(&names, usages, options.days)?.signed_by(&key, &issuer)?;
            pair.write(&certificate.pem(), &key, &mut files)?;
        } else if names.contains(&Tls::OPERATOR_NAME) && !pair.is_an_operators() {
            let path = pair.certificate.display();
            return Err(Failure::usage(format!(
                "{path} is there, and is not an operator's"
            )));
        }
    }
    Ok(terminal::print(if json {
        vec![to_json(&files)]
    } else {
        files.lines(&options)
    })?)
}

/// The folder's authority, which is made if there is none.
fn authority(folder: &Path, files: &mut Files) -> Result<Issuer<'static, KeyPair>> {
    let mut params = params(AUTHORITY, AUTHORITY_DAYS, CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let pair = Pair::in_folder(folder, "ca");
    if !pair.keep(files)? {
        if Pair::in_folder(folder, "silo").certificate.exists() {
            let folder = folder.display();
            return Err(Failure::usage(format!(
                "{folder} has a silo.pem but not its authority"
            )));
        }
        let key = KeyPair::generate()?;
        pair.write(&params.self_signed(&key)?.pem(), &key, files)?;
        return Ok(Issuer::new(params, key));
    }

    let key = KeyPair::from_pem(&fs::read_to_string(&pair.key).map_err(at(&pair.key))?);
    match (key, CertificateDer::from_pem_file(&pair.certificate)) {
        (Ok(key), Ok(der)) if holds(&der, key.der_bytes()) && holds(&der, AUTHORITY.as_bytes()) => {
            Ok(Issuer::new(params, key))
        }
        _ => Err(Failure::usage(format!(
            "ca.pem and ca.key in {} are not a pair that this command made",
            folder.display()
        ))),
    }
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

fn holder(
    names: &[&str],
    usages: Vec<ExtendedKeyUsagePurpose>,
    days: u32,
) -> Result<CertificateParams> {
    let all = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    let mut params = params(names[0], days, CertificateParams::new(all)?);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = usages;
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

fn params(name: &str, days: u32, mut params: CertificateParams) -> CertificateParams {
    let now =
        rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // From yesterday, for machines whose clocks are behind.
    (params.not_before, params.not_after) = (now - DAY, now + DAY * days);
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn client_name(name: &str) -> Result<String, &'static str> {
    let name = name.to_ascii_lowercase();
    match &*name {
        "ca" | "silo" | Tls::SILO_NAME | Tls::OPERATOR_NAME => Err("that name is taken"),
        _ if DnsName::try_from(&*name).is_err() => Err("it must be a DNS name, like billing.app"),
        _ => Ok(name),
    }
}

/// The files of a certificate and of its key.
struct Pair {
    certificate: PathBuf,
    key: PathBuf,
}

impl Pair {
    fn in_folder(folder: &Path, stem: &str) -> Self {
        Self {
            certificate: folder.join(format!("{stem}.pem")),
            key: folder.join(format!("{stem}.key")),
        }
    }

    /// Whether both are there already. It fails if only one is.
    fn keep(&self, files: &mut Files) -> Result<bool> {
        let (there, missing) = match (self.certificate.exists(), self.key.exists()) {
            (false, false) => return Ok(false),
            (true, true) => {
                files.kept.extend(self.names());
                return Ok(true);
            }
            (true, false) => (self.certificate.display(), self.key.display()),
            (false, true) => (self.key.display(), self.certificate.display()),
        };
        Err(Failure::usage(format!(
            "{there} is there, but {missing} is not"
        )))
    }

    fn write(&self, certificate: &str, key: &KeyPair, files: &mut Files) -> Result {
        create(&self.key, &key.serialize_pem(), 0o600)?;
        create(&self.certificate, certificate, 0o644)?;
        files.written.extend(self.names());
        Ok(())
    }

    fn is_an_operators(&self) -> bool {
        CertificateDer::from_pem_file(&self.certificate)
            .is_ok_and(|der| holds(&der, Tls::OPERATOR_NAME.as_bytes()))
    }

    fn names(&self) -> [String; 2] {
        [&self.certificate, &self.key].map(|path| path.display().to_string())
    }
}

fn create(path: &Path, text: &str, #[cfg_attr(not(unix), allow(unused))] mode: u32) -> Result {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let file = options.write(true).create_new(true).open(path);
    (file.and_then(|mut file| file.write_all(text.as_bytes()))).map_err(at(path))
}

impl Files {
    fn lines(&self, options: &Options) -> Vec<String> {
        let flags = |stem: &str| {
            let [ca, _] = Pair::in_folder(&options.out, "ca").names();
            let [certificate, key] = Pair::in_folder(&options.out, stem).names();
            format!("--tls-ca {ca} --tls-cert {certificate} --tls-key {key}")
        };
        let written = self.written.iter().map(|file| format!("wrote {file}"));
        let kept = self.kept.iter().map(|file| format!("kept  {file}"));
        let advice = [
            String::new(),
            format!("For each silo:  {}", flags("silo")),
            format!("For a client:   {}", flags(&options.client[0])),
        ];
        let operator = options
            .operator
            .first()
            .map(|name| format!("For an operator: {}", flags(name)));
        let warning = "Keep ca.key off the silos: whoever has it can join the cluster.".to_owned();
        kept.chain(written)
            .chain(advice)
            .chain(operator)
            .chain([warning])
            .map(|line| escaped(&line))
            .collect()
    }
}

impl From<rcgen::Error> for Failure {
    fn from(error: rcgen::Error) -> Self {
        Self::Io(io::Error::other(error))
    }
}
