//! `--header`, for every call that the command makes, since a silo's filters see them all.

use orleans_core::store::async_trait;
use orleans_runtime::{Filter, FilteredCall};

pub(crate) struct SetHeaders(pub(crate) Vec<(String, String)>);

#[async_trait]
impl Filter for SetHeaders {
    async fn outgoing(&self, mut call: FilteredCall<'_>) -> orleans_core::Result<()> {
        for (name, value) in &self.0 {
            call.set_header(name, value)?;
        }
        call.proceed().await
    }
}

pub(crate) fn parse(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
