//! A customer's mail. It is posted, so a checkout neither waits for it nor loses it.

use std::io;
use std::sync::Arc;

use orleans::Services;
use orleans::prelude::*;

use crate::Id;

/// Sends a text to a customer. It may be given the same one again after a crash.
pub struct MailService(Box<Sender>);

type Sender = dyn Fn(&Id, &str) -> io::Result<()> + Send + Sync;

impl MailService {
    /// One that sends with `send`.
    pub fn new(send: impl Fn(&Id, &str) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Box::new(send))
    }
}

/// Writes to one customer.
#[orleans::interface(name = "mailer", key = Id)]
pub trait Mailer {
    /// If it fails, its post is tried again.
    #[orleans(transaction)]
    async fn write(&mut self, text: String) -> Result<()>;
}

/// A mailer.
pub struct MailerGrain {
    customer: Id,
    service: Arc<MailService>,
}

impl Grain for MailerGrain {
    type Ref = MailerRef;

    fn services() -> Services {
        Services::new().need::<MailService>()
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            customer: cx.key().clone(),
            service: cx.service()?,
        })
    }
}

impl Mailer for MailerGrain {
    async fn write(&mut self, text: String) -> Result<()> {
        self.service.0(&self.customer, &text).map_err(Error::failed)
    }
}
