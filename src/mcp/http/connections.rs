//! Accepts connections, and bounds their number and what a slow one can hold.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

use super::endpoint::Endpoint;
use super::reply;
use crate::config::Limits;
use crate::task::lock;

const HEADER_BYTES: usize = 32 << 10;
/// Connections that are being told that there is no room. Any more are just closed.
const REFUSALS: usize = 64;
const LINGER: Duration = Duration::from_secs(1);
/// The pipes, locks and database of a job, with room to spare.
const FILES_PER_JOB: usize = 8;

/// The connections that have not shown the token yet, by order of arrival.
type Unverified = Arc<Mutex<BTreeMap<u64, AbortHandle>>>;

/// Also raises the limit on open files and the backlog, whose usual 1,024 and 128 are too few.
pub fn listen(listener: std::net::TcpListener, limits: &Limits) -> io::Result<TcpListener> {
    let jobs = limits.queued_jobs.saturating_mul(FILES_PER_JOB);
    let needed = jobs
        .saturating_add(limits.connections)
        .saturating_add(4 * REFUSALS) as u64;
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let current = Some(needed.min(maximum.unwrap_or(needed)));
        let raised = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
        if raised.is_err() || current < Some(needed) {
            tracing::warn!(
                "limits.connections and limits.queued_jobs need {needed} open files: raise `ulimit -n`"
            );
        }
    }
    rustix::net::listen(&listener, limits.connections.clamp(128, 4096) as i32)?;
    TcpListener::from_std(listener)
}

/// Returns once `stop` is cancelled and the requests in flight are answered.
pub async fn serve(listener: TcpListener, endpoint: &Arc<Endpoint>, stop: &CancellationToken) {
    let (mut open, mut refusals) = (JoinSet::new(), JoinSet::new());
    let (unverified, most) = (Unverified::default(), endpoint.limits.connections);
    for number in 0.. {
        let (stream, peer) = match stop.run_until_cancelled(listener.accept()).await {
            None => break,
            Some(Ok(accepted)) => accepted,
            Some(Err(error)) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        while open
            .try_join_next()
            .or_else(|| refusals.try_join_next())
            .is_some()
        {}
        if open.len() >= most {
            // The oldest connection without the token makes room, so that such cannot keep clients out.
            let Some((_, oldest)) = lock(&unverified).pop_first() else {
                if refusals.len() < REFUSALS {
                    refusals.spawn(refuse(stream, most));
                }
                continue;
            };
            oldest.abort();
            open.join_next().await;
        }
        let (list, endpoint, stop) = (Arc::clone(&unverified), Arc::clone(endpoint), stop.clone());
        // The runtime has one thread, so the task starts only after it is listed.
        let task = open.spawn(async move {
            let unlist = || drop(lock(&list).remove(&number));
            converse(stream, peer.ip(), &endpoint, &stop, &unlist).await;
            unlist();
        });
        lock(&unverified).insert(number, task);
    }
    drop(listener);
    while open.join_next().await.is_some() {}
}

async fn converse(
    mut stream: TcpStream,
    peer: IpAddr,
    endpoint: &Endpoint,
    stop: &CancellationToken,
    admitted: &(impl Fn() + Sync),
) {
    let patience = endpoint.limits.client_s.0;
    // An event and the end of its stream are two small writes, and Nagle's algorithm would delay the second.
    let _ = stream.set_nodelay(true);
    let service = service_fn(|mut request| async move {
        if let Some(refusal) = endpoint.turn_away(&mut request) {
            return Ok::<_, Infallible>(refusal);
        }
        admitted();
        Ok(endpoint.answer(request, peer).await)
    });
    {
        let mut timed = TimeoutStream::new(&mut stream);
        timed.set_write_timeout(Some(patience));
        // The wait for headers includes the idle time between requests.
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(patience)
                .max_header_size(HEADER_BYTES)
                .serve_connection(TokioIo::new(Box::pin(timed)), service)
        );
        let ended = match stop.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!("the connection from {peer} ended: {error}");
        }
    }
    stop.run_until_cancelled(linger(stream)).await;
}

async fn refuse(mut stream: TcpStream, most: usize) {
    let body = reply::refusal_body(&format!("{most} connections are open (limits.connections)"));
    let reply = format!(
        "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    // A new socket's buffer has room for this.
    let _ = stream.write_all(reply.as_bytes()).await;
    linger(stream).await;
}

/// Closing a socket with unread bytes resets it, and the client would never see its refusal.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let mut nowhere = tokio::io::sink();
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)).await;
}
