//! Errors that fit Rust's, and interfaces that extend others.

use std::{fmt, io};

use anyhow::Context as _;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rig::{assert_fails, listening};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Short(u64);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} short", self.0)
    }
}

impl std::error::Error for Short {}

type PurseResult<T> = Result<T, CallError<Short>>;
type PlainResult = Result<u64>;
/// Values, whatever their names suggest.
type ParseResult = std::result::Result<u64, String>;
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SearchResult(u8);

#[orleans::interface(name = "purse", key = u64, version = 2)]
trait Purse {
    async fn pay(&mut self, amount: u64) -> PurseResult<u64>;
    async fn balance(&self) -> PlainResult;
    async fn parse(&self) -> ParseResult;
    async fn search(&self) -> SearchResult;
    #[orleans(transaction)]
    async fn mail(&mut self) -> Result<()>;
}

#[orleans::interface(name = "purse-admin", extends = PurseRef)]
trait PurseAdmin: Purse {
    #[orleans(transaction)]
    async fn fill(&mut self, amount: u64);
    #[orleans(transaction)]
    async fn mail_through(&mut self, other: PurseAdminRef) -> Result<()>;
}

#[orleans::interface(name = "purse-audit", extends = PurseAdminRef)]
trait PurseAudit: PurseAdmin {
    async fn is_empty(&self) -> bool;
}

struct PurseGrain(u64);

impl Grain for PurseGrain {
    type Ref = PurseAuditRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self(0))
    }
}

impl Purse for PurseGrain {
    async fn pay(&mut self, amount: u64) -> PurseResult<u64> {
        self.0 = self
            .0
            .checked_sub(amount)
            .ok_or_else(|| Short(amount - self.0))
            .map_err(CallError::App)?;
        Ok(self.0)
    }

    async fn balance(&self) -> PlainResult {
        Ok(self.0)
    }

    async fn parse(&self) -> ParseResult {
        Err("no".into())
    }

    async fn search(&self) -> SearchResult {
        SearchResult(1)
    }

    async fn mail(&mut self) -> Result<()> {
        let refused = Err(io::Error::from(io::ErrorKind::ConnectionRefused));
        refused.context("sending mail").map_err(Error::failed)
    }
}

impl PurseAdmin for PurseGrain {
    async fn fill(&mut self, amount: u64) {
        self.0 += amount;
    }

    async fn mail_through(&mut self, other: PurseAdminRef) -> Result<()> {
        other.mail().await
    }
}

impl PurseAudit for PurseGrain {
    async fn is_empty(&self) -> bool {
        self.0 == 0
    }
}

async fn purses() -> (Silo, [Client; 2]) {
    let silo = Silo::builder().grain::<PurseGrain>().store("memory:");
    let (silo, outside) = listening(silo.check(|call| match call.header("only") {
        Some(only) if only != call.declared_by() => Err(Error::denied(call.declared_by())),
        _ => Ok(()),
    }))
    .await;
    let inside = silo.client();
    (silo, [inside, outside])
}

#[tokio::test]
async fn an_alias_of_a_result_is_one_and_other_types_are_values() {
    let (_silo, clients) = purses().await;
    for purse in clients.map(|client| client.grain::<PurseRef>(1_u64)) {
        let error = purse.pay(3).await.unwrap_err();
        assert_eq!(
            (error.to_string(), error.display().to_string()),
            ("Short(3)".into(), "3 short".into())
        );
        assert_eq!(error.into_error().downcast_ref(), Some(&Short(3)));
        assert_eq!(purse.balance().await.unwrap(), 0);
        assert_eq!(purse.parse().await.unwrap(), Err("no".into()));
        assert_eq!(purse.search().await.unwrap(), SearchResult(1));
    }
}

#[tokio::test]
async fn an_error_keeps_its_causes() {
    let (_silo, clients) = purses().await;
    for client in clients {
        let [one, other] = [1_u64, 2].map(|key| client.grain::<PurseAdminRef>(key));
        for error in [one.mail().await, one.mail_through(other).await].map(Result::unwrap_err) {
            let texts = [
                format!("{error:#}"),
                format!("{:#}", anyhow::Error::from(error)),
            ];
            assert!(
                texts
                    .iter()
                    .all(|it| it.ends_with(".mail: sending mail: connection refused")),
                "{texts:?}"
            );
        }
    }
}

#[tokio::test]
async fn one_grain_answers_an_interface_and_its_extensions() {
    let (_silo, clients) = purses().await;
    for (client, key) in clients.into_iter().zip(1_u64..) {
        let audit = client.grain::<PurseAuditRef>(key);
        audit.fill(5).once("key").await.unwrap();
        assert_eq!(client.grain::<PurseRef>(key).pay(2).await.unwrap(), 3);
        assert_eq!(
            (audit.pay(3).await.unwrap(), audit.is_empty().await.unwrap()),
            (0, true)
        );
        assert_eq!(
            serde_json::to_value(&audit).unwrap(),
            format!("purse/{key}")
        );

        let refused = |result, name| assert_fails(result, ErrorKind::Denied, Outcome::NotRun, name);
        refused(
            audit.fill(1).once("other").header("only", "purse").await,
            ": purse-admin",
        );
        refused(
            audit.is_empty().header("only", "purse").await.map(drop),
            ": purse-audit",
        );
        let plain = PurseRef::from(PurseAdminRef::from(audit));
        assert_eq!(plain.balance().header("only", "purse").await.unwrap(), 0);
    }
}
