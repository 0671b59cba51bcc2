//! The sample export, which has the cluster `shop` of the sample databases.

use std::fs::File;

use orleans::Client;
use orleans_postgres::Throwaway;

use crate::{golden, shop};

#[tokio::test]
async fn the_sample_is_imported_and_goes_on() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Throwaway::private());
    let sqlite = format!("sqlite://{}", folder.path().join("a.db").display());
    for url in [&*sqlite]
        .into_iter()
        .chain(server.as_ref().map(Throwaway::url))
    {
        let sample = File::open(golden("export-1.bin")).unwrap();
        Client::import(url, "shop", sample, drop).await.unwrap();
        shop::carry_on(url).await;
    }
}
