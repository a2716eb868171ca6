//! Pages as MCP resources, at `warpsmith://page/ID`.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate,
};

use crate::knowledge::{Library, Located};
use crate::task::Task;
use crate::text;
use crate::tools::App;

const PREFIX: &str = "warpsmith://page/";
const MARKDOWN: &str = "text/markdown";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const PER_LIST: usize = 200;

pub fn list(app: &App, cursor: Option<String>) -> Result<ListResourcesResult, ErrorData> {
    let start: usize = (cursor.map_or(Ok(0), |cursor| cursor.parse()))
        .map_err(|_| ErrorData::invalid_params("the cursor is not one of ours", None))?;
    let library = library(app)?;
    let pages = Vec::from_iter(library.pages());
    let describe = |page: &Located| {
        let (handle, summary) = (page.handle(), page.read().map(|page| page.summary()));
        let uri = format!("{PREFIX}{}", utf8_percent_encode(&handle, ESCAPED));
        Resource::new(uri, handle)
            .with_title(&page.entry.title)
            .with_description(summary.unwrap_or_default())
            .with_mime_type(MARKDOWN)
    };
    let listed = pages.iter().skip(start).take(PER_LIST).map(describe);
    let mut result = ListResourcesResult::with_all_items(listed.collect());
    let next = start.saturating_add(PER_LIST);
    result.next_cursor = (next < pages.len()).then(|| next.to_string());
    Ok(result)
}

pub fn templates() -> ListResourceTemplatesResult {
    let template = ResourceTemplate::new(format!("{PREFIX}{{id}}"), "page")
        .with_description("A knowledge page, by the id that `query` gives")
        .with_mime_type(MARKDOWN);
    ListResourceTemplatesResult::with_all_items(vec![template])
}

pub fn read(app: &App, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let missing = |message: String| ErrorData::resource_not_found(message, None);
    let id = (uri.strip_prefix(PREFIX))
        .ok_or_else(|| missing(format!("{} does not start with {PREFIX}", text::quote(uri))))?;
    let page = library(app)?
        .find(&percent_decode_str(id).decode_utf8_lossy())
        .and_then(|page| page.read());
    let page = page.map_err(|error| missing(error.message))?;
    let contents = ResourceContents::text(&page.body, uri).with_mime_type(MARKDOWN);
    Ok(ReadResourceResult::new(vec![contents]))
}

fn library(app: &App) -> Result<Arc<Library>, ErrorData> {
    app.library(&Task::default())
        .map_err(|error| ErrorData::internal_error(error.message, None))
}
