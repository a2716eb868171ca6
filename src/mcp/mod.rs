//! The Model Context Protocol. No other module knows rmcp.

mod handler;
pub mod http;
mod lifetime;
mod prompts;
mod resources;
mod stdio;

use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::error::{Error, Result};
use crate::tools::App;

/// Serves one client on stdin and stdout, until it closes them or a signal comes.
pub fn serve_stdio(app: Arc<App>) -> Result<()> {
    let server = handler::Server::new(Arc::clone(&app));
    lifetime::run(&app, async |stopping| {
        // Once cancelled, rmcp reads no more requests and still sends the replies that are ready.
        let transport = stdio::Stdio::open();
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
