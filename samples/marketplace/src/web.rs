//! The shop's own routes, and the gateway beside them.

use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{from_fn, map_request};
use axum::routing::{post, put};
use axum::{Extension, Json, Router};
use orleans::{Client, Error};
use orleans_http::{Gateway, Problem};

use crate::access::{TENANT, USER};
use crate::{CartRef, Id, Order};

/// The routes. Streams of events end when `shutdown` completes.
pub fn routes(client: Client, shutdown: impl Future<Output = ()> + Send + 'static) -> Router {
    let exposed = ["cart", "stock", "stock-admin", "wallet", "wallet-admin"];
    let gateway = exposed
        .into_iter()
        .fold(Gateway::new(client.clone()), Gateway::interface);
    let gateway = gateway
        .topic("sales")
        .forward_header(TENANT)
        .forward_header(USER);
    Router::new()
        .route("/cart/{product}", put(put_in_cart))
        .route("/checkout", post(checkout))
        .nest("/api", gateway.until(shutdown).router())
        .layer(map_request(sign_in))
        .layer(from_fn(orleans_http::trace))
        .with_state(client)
}

/// Takes `Authorization: Bearer USER@TENANT` at its word, where a real shop would verify a token.
async fn sign_in(mut request: Request) -> Result<Request, StatusCode> {
    let token = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok());
    let named = token.and_then(|it| it.strip_prefix("Bearer ")?.split_once('@'));
    let (user, tenant) = named.ok_or(StatusCode::UNAUTHORIZED)?;
    let id: Id = (tenant.to_owned(), user.to_owned());
    // These replace any that the request came with.
    for (name, value) in [(TENANT, &id.0), (USER, &id.1)] {
        let value = HeaderValue::from_str(value).map_err(|_| StatusCode::UNAUTHORIZED)?;
        request.headers_mut().insert(name, value);
    }
    request.extensions_mut().insert(id);
    Ok(request)
}

async fn put_in_cart(
    State(client): State<Client>,
    Extension(id): Extension<Id>,
    Path(product): Path<String>,
    Json(count): Json<u32>,
) -> Result<(), Problem> {
    Ok(client.grain::<CartRef>(id).put(product, count).await?)
}

async fn checkout(
    State(client): State<Client>,
    Extension(id): Extension<Id>,
    headers: HeaderMap,
) -> Result<Json<Order>, Problem> {
    let mut checkout = client.grain::<CartRef>(id).checkout();
    if let Some(key) = headers.get("idempotency-key") {
        checkout = checkout.once(key.to_str().map_err(Error::failed)?);
    }
    Ok(Json(checkout.await?))
}
