//! How a server starts and stops, on either transport.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::tools::{App, PATIENT_WAITERS};

/// The three waits of a shutdown add up to less than the 10 s that Docker allows before it kills.
const JOBS_GRACE: Duration = Duration::from_secs(6);
/// For the answers of ended jobs to reach the protocol's thread.
const HANDOVER: Duration = Duration::from_millis(100);
const REPLIES_GRACE: Duration = Duration::from_secs(3);

/// The two steps of a shutdown.
#[derive(Clone, Default)]
pub struct Stopping {
    pub signalled: CancellationToken,
    /// Every job has ended, and its caller has been given an answer.
    pub work_ended: CancellationToken,
}

/// Runs a transport until it ends, or until SIGTERM or SIGINT. No job outlives this.
pub fn run(app: &Arc<App>, transport: impl AsyncFnOnce(Stopping) -> Result<()>) -> Result<()> {
    let warming = Arc::clone(app);
    std::thread::spawn(move || {
        if let Err(error) = warming.warm() {
            tracing::warn!("{error}");
        }
    });

    // There are enough threads for a query to get one even while every job is being waited for.
    let limits = &app.config.limits;
    let waiting = limits.queued_jobs.saturating_mul(PATIENT_WAITERS);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(waiting.saturating_add(limits.connections).min(1 << 20))
        .build()
        .map_err(Error::internal)?;
    let stopping = Stopping::default();
    let result = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(Error::internal)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::internal)?;
        let serving = async {
            let result = transport(stopping.clone()).await;
            if stopping.signalled.is_cancelled() {
                stopping.work_ended.cancelled().await;
            }
            result
        };
        let shut_down = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            stopping.signalled.cancel();
            let app = Arc::clone(app);
            let _ = tokio::task::spawn_blocking(move || app.stop(JOBS_GRACE)).await;
            tokio::time::sleep(HANDOVER).await;
            stopping.work_ended.cancel();
            tokio::time::sleep(REPLIES_GRACE).await;
        };
        tokio::select! {
            result = serving => result,
            () = shut_down => Ok(()),
        }
    });
    if !stopping.signalled.is_cancelled() {
        app.stop(JOBS_GRACE);
    }
    // A read of stdin cannot be interrupted, so nothing waits for it.
    runtime.shutdown_background();
    result
}
