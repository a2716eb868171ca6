//! rmcp's transport on stdin and stdout, with two things added. A line that is not JSON gets a parse
//! error, where rmcp would leave its sender waiting, and a failed write is remembered.

use std::io;
use std::sync::{Arc, OnceLock};

use rmcp::model::{ErrorData, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use rmcp::{RoleServer, ServiceExt};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::handler::Server;
use super::lifetime;
use crate::error::{Error, Result};
use crate::tools::App;

type Reply = TxJsonRpcMessage<RoleServer>;

const BUFFER_BYTES: usize = 64 << 10;

/// Serves one client on stdin and stdout, until it closes them or a signal comes.
pub fn serve(app: Arc<App>) -> Result<()> {
    let server = Server(Arc::clone(&app));
    lifetime::run(&app, async |stopping| {
        // Once cancelled, rmcp reads no more requests and still sends the replies that are ready.
        let transport = Stdio::open();
        let failure = Arc::clone(&transport.failure);
        let served = match server.serve_with_ct(transport, stopping.work_ended).await {
            Ok(service) => service.waiting().await.map(drop).map_err(Error::internal),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
                Ok(())
            }
            Err(error) => Err(Error::bad_input(format!(
                "the MCP handshake failed: {error}"
            ))),
        };
        let unwritten = failure
            .get()
            .map(|why| format!("cannot write to stdout: {why}"));
        unwritten.map_or(served, |why| Err(Error::machine(why)))
    })
}

struct Stdio {
    inner: AsyncRwTransport<RoleServer, DuplexStream, Stdout>,
    complaints: mpsc::Receiver<Reply>,
    /// rmcp may drop a `receive` at any point, so a complaint is sent by a task of its own.
    sending: Option<JoinHandle<io::Result<()>>>,
    failure: Arc<OnceLock<String>>,
}

/// The id of a request, which can often be read even when the rest of it is malformed.
#[derive(Deserialize)]
struct Head {
    id: RequestId,
    #[serde(rename = "method")]
    _method: serde::de::IgnoredAny,
}

impl Stdio {
    fn open() -> Self {
        let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
        let (complain, complaints) = mpsc::channel(1);
        tokio::spawn(forward_valid_lines(ours, complain));
        Self {
            inner: AsyncRwTransport::new(theirs, tokio::io::stdout()),
            complaints,
            sending: None,
            failure: Arc::default(),
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, reply: Reply) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (sent, failure) = (self.inner.send(reply), Arc::clone(&self.failure));
        async move {
            sent.await.inspect_err(|error| {
                // A client that has left is how a server usually ends.
                if error.kind() != io::ErrorKind::BrokenPipe {
                    failure.get_or_init(|| error.to_string());
                }
            })
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            if let Some(sending) = &mut self.sending {
                let _ = sending.await;
                self.sending = None;
            }
            let complaint = tokio::select! {
                biased;
                Some(complaint) = self.complaints.recv() => complaint,
                message = self.inner.receive() => return message,
            };
            self.sending = Some(tokio::spawn(self.send(complaint)));
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}

/// Passes on the lines that are JSON. One over rmcp's limit goes on unread, for rmcp to refuse.
async fn forward_valid_lines(
    mut onward: DuplexStream,
    complain: mpsc::Sender<Reply>,
) -> io::Result<()> {
    let mut stdin = BufReader::with_capacity(BUFFER_BYTES, tokio::io::stdin());
    let mut is_in_long_line = false;
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut stdin).take(DEFAULT_MAX_LINE_LENGTH as u64);
        if limited.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let is_cut = line.len() == DEFAULT_MAX_LINE_LENGTH && !line.ends_with(b"\n");
        let is_whole = !std::mem::replace(&mut is_in_long_line, is_cut) && !is_cut;
        if let Some(complaint) = is_whole.then(|| complaint(&line)).flatten() {
            let _ = complain.send(complaint).await;
            continue;
        }
        if !is_cut && !line.ends_with(b"\n") {
            line.push(b'\n');
        }
        onward.write_all(&line).await?;
    }
}

fn complaint(line: &[u8]) -> Option<Reply> {
    let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let id = serde_json::from_slice::<Head>(json)
        .ok()
        .map(|head| head.id);
    let error = match serde_json::from_slice::<serde_json::Value>(json) {
        Err(_) if json.trim_ascii().is_empty() => return None,
        Err(why) => ErrorData::parse_error(format!("the line is not JSON: {why}"), None),
        // rmcp would refuse it too, but without the id that its sender waits for.
        Ok(value)
            if id.is_some() && RxJsonRpcMessage::<RoleServer>::deserialize(&value).is_err() =>
        {
            ErrorData::invalid_request("it is not a request as JSON-RPC and MCP define one", None)
        }
        Ok(_) => return None,
    };
    Some(Reply::error(error, id))
}
