//! The HTTP port for `/metrics` and `/health`.

mod prometheus;

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

use super::Shared;
use super::descriptors::TransientConnections;
use crate::store::Store;

/// For a connection's one request and its reply.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn serve(listener: TcpListener, shared: Arc<Shared>) -> impl Future<Output = ()> {
    if let Ok(address) = listener.local_addr() {
        log::info!("serving http://{address}/metrics and /health");
    }
    accept(listener, shared)
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = TransientConnections::new(shared.connection_limits.transient_count);
    let scraping = Arc::new(Mutex::new(()));
    while let Some(accepted) = shared.stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                connections.spawn_connection(serve_connection(stream, shared.clone(), scraping.clone())).await
            }
            Err(error) => {
                crate::log_limited!(Warn, "cannot accept a connection for metrics: {error}");
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
}

async fn serve_connection(stream: TcpStream, shared: Arc<Shared>, scraping: Arc<Mutex<()>>) {
    let service = service_fn(|request| respond(request, shared.clone(), scraping.clone()));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A client that is slow, or speaks no HTTP, harms only itself.
    let _outcome = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
}

async fn respond(
    request: Request<Incoming>,
    shared: Arc<Shared>,
    scraping: Arc<Mutex<()>>,
) -> anyhow::Result<Response<String>> {
    let (status, kind, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, PLAIN_TEXT, "use GET\n".into())
        }
        "/health" => match shared.db.store().check_writable() {
            Ok(()) => (StatusCode::OK, PLAIN_TEXT, "ok\n".into()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, format!("{why}\n")),
        },
        "/metrics" => {
            // One at a time and off the workers, so that scrapes cannot crowd out calls.
            let turn = scraping.lock_owned().await;
            let page = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                prometheus::page(shared.db.status(), shared.open_connections())
            });
            (StatusCode::OK, OPEN_METRICS, page.await??)
        }
        _ => (StatusCode::NOT_FOUND, PLAIN_TEXT, "there are /metrics and /health\n".into()),
    };
    Ok(Response::builder().status(status).header(CONTENT_TYPE, kind).header(ALLOW, "GET, HEAD").body(body)?)
}
