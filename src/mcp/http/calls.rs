//! The requests in flight, so that a `notifications/cancelled` on another connection finds its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

use crate::task::lock;

/// A session id, and a request id, which is unique only within it.
type Key = (String, RequestId);

/// Can be cancelled until it is dropped.
pub type Call = Arc<CancellationToken>;

#[derive(Default)]
pub struct Calls(Mutex<HashMap<Key, Weak<CancellationToken>>>);

impl Calls {
    pub fn enter(&self, key: Key) -> Call {
        let (call, mut calls) = (Call::default(), lock(&self.0));
        calls.retain(|_, earlier| earlier.strong_count() > 0);
        calls.insert(key, Arc::downgrade(&call));
        call
    }

    pub fn cancel(&self, key: &Key) {
        if let Some(call) = lock(&self.0).get(key).and_then(Weak::upgrade) {
            call.cancel();
        }
    }
}
