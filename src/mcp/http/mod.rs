//! Streamable HTTP. The server keeps no sessions in either protocol era: a request lives as long as
//! its connection, so bounding connections bounds everything else.

mod address;
mod calls;
mod connections;
mod endpoint;
mod exposure;
mod reply;
mod token;

use std::ffi::OsString;
use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use clap::Args;
use rmcp::transport::StreamableHttpServerConfig;

use self::endpoint::PATH;
pub use self::token::take_variable as take_token_variable;
use self::{address::Address, endpoint::Endpoint, token::Token};
use super::lifetime;
use crate::error::{Error, Result};
use crate::tools::App;

#[derive(Args)]
pub struct Options {
    /// Serve Streamable HTTP at /mcp, on PORT or HOST:PORT (by default 127.0.0.1:9277). Clients need
    /// the token in WARPSMITH_TOKEN, else a generated one
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "127.0.0.1:9277")]
    pub http: Option<String>,
    /// Let every user of this machine in; on loopback only
    #[arg(long, requires = "http")]
    no_token: bool,
    /// Accept this Host header too, such as a proxy's name; repeatable
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Accept requests from web pages at this origin; repeatable
    #[arg(long, value_name = "URL", requires = "http")]
    allow_origin: Vec<String>,
}

/// Serves until SIGTERM or SIGINT.
pub fn serve(app: Arc<App>, given: &str, options: &Options, token: Option<OsString>) -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    limit_arenas();
    let address = Address::parse(given)?;
    let gaps = app.launcher.sandbox_gaps().join("; ");
    if !address.is_loopback() {
        check_reachable_from_outside(given, options, &gaps)?;
    }
    let hosts = address.allowed_hosts(&options.allow_host)?;
    let origins = options
        .allow_origin
        .iter()
        .map(|origin| address::origin(origin));
    let mut origins = origins.collect::<Result<Vec<_>>>()?;

    let cannot_listen = |error| {
        let socket = address.socket;
        Error::unavailable(format!("cannot listen on {socket}: {error}"))
    };
    let listener = TcpListener::bind(address.socket).map_err(cannot_listen)?;
    listener.set_nonblocking(true).map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    origins.extend(address::own_origins(bound.port()));

    let token = match token {
        _ if options.no_token => None,
        Some(given) => Some(Token::from_variable(&given)?),
        None => Some(Token::from_file(&app)?),
    };
    let mut notes = vec![match &token {
        Some(token) => format!("the bearer token is in {}", token.place()),
        None => "there is no token: every user of this machine can run code as you".to_owned(),
    }];
    if !gaps.is_empty() {
        notes.push(format!("the sandbox has gaps: {gaps}"));
    }
    if !address.is_loopback() {
        notes.push("nothing is encrypted, the token included, unless a proxy adds TLS".to_owned());
    }
    if bound.ip().is_unspecified() && options.allow_host.is_empty() {
        notes.push("name this machine with --allow-host, as its clients do".to_owned());
    }
    notes.push(format!("listening on http://{bound}{PATH}"));

    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts)
        .with_allowed_origins(origins)
        .enforce_origin_validation();
    let endpoint = Arc::new(Endpoint::new(Arc::clone(&app), token, config));
    lifetime::run(&app, async |stopping| {
        let listener = connections::listen(listener, &app.config.limits).map_err(cannot_listen)?;
        // A script may send a signal as soon as it reads this, so it comes after the handlers are set.
        // A failed write is no reason to stop.
        let _ = writeln!(
            std::io::stderr(),
            "warpsmith: {}",
            notes.join("\nwarpsmith: ")
        );
        connections::serve(listener, &endpoint, &stopping.signalled).await;
        Ok(())
    })
}

/// glibc makes up to eight heaps a core, and each keeps the most that it ever held. Calls move
/// among them with their threads, so a busy server would keep growing though it leaks nothing.
/// With one heap a core, queries wait for each other.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn limit_arenas() {
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        let cores = crate::task::cores();
        // SAFETY: it takes no memory, and sets a number that the allocator reads for a new thread.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 2 * cores.clamp(2, 8) as i32) };
    }
}

fn check_reachable_from_outside(address: &str, options: &Options, gaps: &str) -> Result<()> {
    if options.no_token {
        return Err(Error::bad_input(format!(
            "--no-token works on loopback alone, and {address} is not loopback"
        )));
    }
    if !gaps.is_empty() {
        return Err(Error::unavailable(format!(
            "{address} is not loopback, so it needs a working sandbox, but {gaps}. \
             Serve on loopback, and reach it through ssh."
        )));
    }
    Ok(())
}
