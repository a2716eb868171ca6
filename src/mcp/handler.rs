//! Answers a client's requests from the table of tools.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::{prompts, resources, tool_list};
use crate::error::Error;
use crate::task::Task;
use crate::tools::{self, App};

const INSTRUCTIONS: &str = include_str!("../../prompts/instructions.md");
const PROGRESS_POLL: Duration = Duration::from_millis(100);
/// Some clients restart their time-out at each notification, so an unchanged status is repeated.
const HEARTBEAT: Duration = Duration::from_secs(5);

type Context = RequestContext<RoleServer>;

pub struct Server(pub Arc<App>);

/// Who sent a request over HTTP. The transport puts it among the request's extensions.
#[derive(Clone)]
pub struct Client(pub Arc<str>);

impl Server {
    /// Runs synchronous work off the protocol's thread.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<App>) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let app = Arc::clone(&self.0);
        let joined = tokio::task::spawn_blocking(move || work(&app)).await;
        joined.map_err(|error| ErrorData::internal_error(error.to_string(), None))?
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_completions()
                .enable_prompts()
                .enable_resources()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new("warpsmith", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.blocking(|app| Ok(tool_list::list(app))).await
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::find(&request.name)?;
        let http = context.extensions.get::<Parts>();
        let client = http.and_then(|parts| parts.extensions.get::<Client>().cloned());
        let call = CancelOnDrop(Task::for_client(client.map(|Client(name)| name)));
        let (task, arguments) = (call.0.clone(), request.arguments.unwrap_or_default());
        let patience = self.0.config.limits.job_wait_s.0;
        let work = self.blocking(move |app| Ok(tools::call(app, tool, arguments, patience, &task)));
        let answer = tokio::select! {
            answer = with_progress(work, &call.0, &context) => answer?,
            // rmcp sends no response to a cancelled request.
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
        };

        let content = vec![ContentBlock::text(answer.text)];
        let mut result = match answer.error {
            Some(_) => CallToolResult::error(content),
            None => CallToolResult::success(content),
        };
        result.structured_content = answer.json;
        Ok(result.into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(prompts::list())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        prompts::get(request).map(Into::into)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        _: Context,
    ) -> Result<CompleteResult, ErrorData> {
        self.blocking(move |app| prompts::complete(app, &request))
            .await
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.blocking(|app| resources::list(app, request.and_then(|r| r.cursor)))
            .await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(resources::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.blocking(move |app| resources::read(app, &request.uri).map(Into::into))
            .await
    }
}

impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        Self::invalid_params(error.message, None)
    }
}

/// Stops the work however the call ends: answered, cancelled, or dropped with its connection.
struct CancelOnDrop(Task);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// No progress may follow the response. rmcp keeps no order between the two, so the work's result
/// is taken only while no notification is on its way.
async fn with_progress<T>(work: impl Future<Output = T>, task: &Task, context: &Context) -> T {
    let Some(token) = context.meta.get_progress_token() else {
        return work.await;
    };
    let mut work = std::pin::pin!(work);
    let (mut sent, mut sent_at, mut step) = (String::new(), Instant::now(), 0.0);
    loop {
        if let Ok(result) = tokio::time::timeout(PROGRESS_POLL, &mut work).await {
            return result;
        }
        let status = task.status();
        if status != sent || sent_at.elapsed() > HEARTBEAT {
            step += 1.0;
            let progress =
                ProgressNotificationParam::new(token.clone(), step).with_message(&status);
            // A client that has gone away is noticed by the transport.
            let _ = context.peer.notify_progress(progress).await;
            (sent, sent_at) = (status, Instant::now());
        }
    }
}
