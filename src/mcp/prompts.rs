//! Prompts, and completion of their arguments and of page ids.

use rmcp::ErrorData;
use rmcp::model::{
    CompleteRequestParams, CompleteResult, CompletionInfo, GetPromptRequestParams, GetPromptResult,
    ListPromptsResult, Prompt, PromptArgument, PromptMessage, Reference, Role,
};

use crate::prompts;
use crate::tools::{App, completion};

pub fn list() -> ListPromptsResult {
    let described = prompts::all().iter().map(|prompt| {
        let arguments = prompt.arguments.iter().map(|argument| {
            PromptArgument::new(&argument.name)
                .with_description(&argument.description)
                .with_required(argument.required)
        });
        let arguments = Some(arguments.collect());
        Prompt::new(&prompt.name, Some(&prompt.description), arguments).with_title(&prompt.title)
    });
    ListPromptsResult::with_all_items(described.collect())
}

pub fn get(request: GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    let prompt = prompts::find(&request.name)?;
    let text = prompt.fill(&request.arguments.unwrap_or_default())?;
    let messages = vec![PromptMessage::new_text(Role::User, text)];
    Ok(GetPromptResult::new(messages).with_description(&prompt.description))
}

pub fn complete(app: &App, request: &CompleteRequestParams) -> Result<CompleteResult, ErrorData> {
    let all = match &request.r#ref {
        Reference::Prompt(prompt) => {
            let argument = prompts::find(&prompt.name)?.argument(&request.argument.name)?;
            (argument.complete).map_or(Ok(Vec::new()), |choices| completion::of(choices, app))?
        }
        _ => completion::page_ids(app)?,
    };
    let mut values = completion::matching(all, &request.argument.value);
    let (total, most) = (values.len(), CompletionInfo::MAX_VALUES);
    values.truncate(most);
    let listed = CompletionInfo::with_pagination(values, Some(total as u32), total > most);
    (listed.map(CompleteResult::new)).map_err(|why| ErrorData::internal_error(why, None))
}
