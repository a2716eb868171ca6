//! Responses: refusals, and a reply that starts in time however long the work takes.

use std::convert::Infallible;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use http_body_util::combinators::{BoxBody, UnsyncBoxBody};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;

use super::calls::Call;

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;
/// What rmcp gives: one JSON message, a stream of events, or a refusal.
type Handled = Response<BoxBody<Bytes, Infallible>>;

const EVENTS: &str = "text/event-stream";
/// Clients and proxies give up after 60 s of silence.
const SILENCE: Duration = Duration::from_secs(5);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
/// JSON-RPC leaves this code to the server.
const REFUSED: i32 = -32000;

/// A refusal closes the connection, because the request's body may not have been read.
pub fn refusal(status: StatusCode, message: &str) -> Reply {
    let mut reply = Response::new(Full::from(refusal_body(message)).boxed_unsync());
    *reply.status_mut() = status;
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    reply
}

pub fn refusal_body(message: &str) -> String {
    json!({"jsonrpc": "2.0", "error": {"code": REFUSED, "message": message}}).to_string()
}

/// rmcp sends no headers before its first message. If that is late, this starts a stream of events
/// and keeps it alive. A cancelled call's stream ends without a reply.
///
/// Dropping `handling` or its body, as a lost connection does, is what stops the work.
pub async fn in_time(
    handling: impl Future<Output = Handled> + Send + 'static,
    call: Call,
) -> Reply {
    let mut handling = handling.boxed();
    let early = tokio::select! {
        handled = &mut handling => Some(handled),
        () = tokio::time::sleep(SILENCE) => None,
        () = call.cancelled() => None,
    };
    let events = match early {
        Some(handled) if !is_events(&handled) => return handled.map(BodyExt::boxed_unsync),
        Some(handled) => as_events(handled),
        None => stream::iter([COMMENT])
            .chain(handling.map(as_events).flatten_stream())
            .boxed(),
    };
    let frames = stream::unfold((events, call), async |(mut events, call)| {
        let bytes = tokio::select! {
            biased;
            () = call.cancelled() => None,
            event = events.next() => event,
            () = tokio::time::sleep(SILENCE) => Some(COMMENT),
        };
        Some((Ok(Frame::data(bytes?)), (events, call)))
    });

    let mut reply = Response::new(StreamBody::new(frames).boxed_unsync());
    let headers = reply.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENTS));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

fn is_events(handled: &Handled) -> bool {
    (handled.headers().get(CONTENT_TYPE)).is_some_and(|kind| kind == EVENTS)
}

/// Each item is a whole event, so a comment may come between any two.
fn as_events(handled: Handled) -> stream::BoxStream<'static, Bytes> {
    if is_events(&handled) {
        return handled.into_data_stream().map(|Ok(bytes)| bytes).boxed();
    }
    let event = handled
        .collect()
        .map(|Ok(message)| Bytes::from([b"data: ", &*message.to_bytes(), b"\n\n"].concat()));
    event.into_stream().boxed()
}
