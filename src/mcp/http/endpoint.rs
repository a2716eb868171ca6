//! One request: its token, its size, whose it is, and its way to rmcp.

use std::net::IpAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Request, StatusCode};
use rmcp::model::RequestId;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;

use super::calls::{Call, Calls};
use super::reply::{self, Reply, refusal};
use super::token::Token;
use crate::config::Limits;
use crate::mcp::handler::{Client, Server};
use crate::tools::App;
use crate::{random, text};

pub const PATH: &str = "/mcp";
const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub struct Endpoint {
    pub limits: Limits,
    token: Option<Token>,
    service: StreamableHttpService<Server, NeverSessionManager>,
    calls: Calls,
}

/// The fields of a message that are needed before rmcp gets it. rmcp refuses one that is malformed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    id: Option<RequestId>,
    method: String,
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params {
    #[serde(rename = "requestId")]
    request_id: Option<RequestId>,
    #[serde(rename = "_meta")]
    meta: Value,
}

impl Endpoint {
    pub fn new(app: Arc<App>, token: Option<Token>, config: StreamableHttpServerConfig) -> Self {
        let limits = app.config.limits.clone();
        let config = config
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_sse_keep_alive(None)
            .with_max_request_body_bytes(limits.request_bytes);
        let server = move || Ok(Server(Arc::clone(&app)));
        Self {
            service: StreamableHttpService::new(server, Arc::default(), config),
            limits,
            token,
            calls: Calls::default(),
        }
    }

    /// The refusal for a request without the token. Nothing after this sees the header.
    pub fn turn_away(&self, request: &mut Request<Incoming>) -> Option<Reply> {
        let offered = request.headers_mut().remove(AUTHORIZATION);
        if self.token.as_ref()?.is_in(offered.as_ref()) {
            return None;
        }
        let (challenge, message) = match offered {
            Some(_) => (
                "Bearer error=\"invalid_token\"",
                "the bearer token is wrong",
            ),
            None => (
                "Bearer",
                "send the header `Authorization: Bearer TOKEN`: \
                 the server said where the token is when it started",
            ),
        };
        let mut reply = refusal(StatusCode::UNAUTHORIZED, message);
        (reply.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        Some(reply)
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: IpAddr) -> Reply {
        let (mut parts, body) = request.into_parts();
        if parts.uri.path().trim_end_matches('/') != PATH {
            return refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {PATH}"));
        }
        let body = match self.read(body).await {
            Ok(body) => body,
            Err((status, message)) => return refusal(status, &message),
        };
        let Envelope { id, method, params } = serde_json::from_slice(&body).unwrap_or_default();
        let session = (parts.headers.get(SESSION)).and_then(|id| id.to_str().ok());
        let session = session.map(str::to_owned);
        let client = session.clone().unwrap_or_else(|| {
            let name = params.meta["io.modelcontextprotocol/clientInfo"]["name"].as_str();
            format!("{peer} {}", text::prefix(name.unwrap_or_default(), 100))
        });
        parts.extensions.insert(Client(client.into()));

        let call =
            (session.clone().zip(id)).map_or_else(Call::default, |key| self.calls.enter(key));
        let (service, request) = (
            self.service.clone(),
            Request::from_parts(parts, Full::new(body)),
        );
        let mut reply = reply::in_time(async move { service.handle(request).await }, call).await;
        match (reply.status(), method.as_str()) {
            (StatusCode::FORBIDDEN, _) => return with_remedy(reply).await,
            // Nothing is stored under the id. It only keeps this client's request ids and jobs apart from others'.
            (StatusCode::OK, "initialize") => {
                let id = random::hex::<16>().ok().and_then(|id| id.parse().ok());
                reply.headers_mut().extend(id.map(|id| (SESSION, id)));
            }
            (StatusCode::ACCEPTED, "notifications/cancelled") => {
                if let Some(key) = session.zip(params.request_id) {
                    self.calls.cancel(&key);
                }
            }
            _ => {}
        }
        reply
    }

    async fn read(&self, body: Incoming) -> Result<Bytes, (StatusCode, String)> {
        let (most, patience) = (self.limits.request_bytes, self.limits.client_s.0);
        let too_large = || {
            let message = format!("the body is over {most} bytes (limits.request_bytes)");
            (StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(patience, Limited::new(body, most).collect()).await {
            Ok(Ok(whole)) => Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(error)) => Err((
                StatusCode::BAD_REQUEST,
                format!("cannot read the body: {error}"),
            )),
            Err(_) => Err((
                StatusCode::REQUEST_TIMEOUT,
                format!("the body took over {patience:?} (limits.client_s)"),
            )),
        }
    }
}

/// rmcp says which of the two headers it refused.
async fn with_remedy(forbidden: Reply) -> Reply {
    let Ok(said) = forbidden.collect().await;
    let said = text::decode(&said.to_bytes());
    let flag = if said.contains("Origin") {
        "origin"
    } else {
        "host"
    };
    let message = format!("{said}. The operator can allow it with --allow-{flag}.");
    refusal(StatusCode::FORBIDDEN, &message)
}
