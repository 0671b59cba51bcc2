//! The shop's silo and its web server, in one process.

use std::process::ExitCode;

use clap::Parser;
use marketplace::{MailService, web};
use orleans::{Client, HostArgs, Result, Shutdown};
use orleans_http::Server;

/// Runs a shop. Several that share a --store are one cluster.
#[derive(Parser)]
struct Args {
    /// Where to serve the shop
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    http: String,
    #[command(flatten)]
    silo: HostArgs,
}

fn main() -> ExitCode {
    let Args { http, silo } = Args::parse();
    let mail = MailService::new(|(tenant, customer), text| {
        tracing::info!(tenant, customer, text, "mail");
        Ok(())
    });
    let shop = marketplace::silo()
        .service(mail)
        .store("sqlite://marketplace.db");
    silo.host_with(shop, |client, shutdown| serve(http, client, shutdown))
}

async fn serve(address: String, client: Client, shutdown: Shutdown) -> Result<()> {
    let server = Server::bind(address).await?;
    let address = server.local_addr();
    tracing::info!(%address, "the shop is open");
    println!(
        r#"Try these:

as() {{ curl -s -w '\n' -H "Authorization: Bearer $1" -H 'Content-Type: application/json' "http://{address}$2" "${{@:3}}"; }}
as admin@north /api/grains/stock-admin/north%2Ftea/set -d '{{"offer": {{"cents": 450, "left": 3}}}}'
as admin@north /api/grains/wallet-admin/north%2Fada/credit -d '{{"cents": 1000}}'
as ada@north /cart/tea -X PUT -d 2
as ada@north /checkout -X POST
as ada@north /api/grains/cart/north%2Fada/orders -d '{{}}'
as ada@south /api/grains/cart/north%2Fada/orders -d '{{}}'
as admin@north /api/openapi.json
as admin@north /api/topics/sales/north -N"#
    );
    server
        .serve(web::routes(client, shutdown.clone()), shutdown)
        .await;
    Ok(())
}
