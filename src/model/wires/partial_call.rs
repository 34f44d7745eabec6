//! A tool call whose arguments are still arriving, and the checks that it gets once they have.

use serde_json::{Value, json};

use crate::base::json::nests_beyond;
use crate::base::text::{elide, mend_surrogates};
use crate::model::message::MAX_NESTING;
use crate::model::{Block, BlockContent, ToolCall, new_call_id};

const CUT_OFF: &str = "The arguments were cut off, so the call did not run. Call it again; if \
                       they were long, split the work into smaller calls.";

#[derive(Default)]
pub struct PartialCall {
    /// The wire's number for it, if there is one.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub native: Option<Value>,
    /// How many blocks came before it in the reply.
    pub place: usize,
}

impl PartialCall {
    /// The arguments, once they are a whole object.
    pub fn whole_arguments(&self) -> Option<Value> {
        self.arguments.trim_end().ends_with('}').then(|| parse_arguments(&self.arguments).ok())?
    }

    /// A call with unusable arguments is kept, with a fault that tells the model what went wrong.
    pub fn into_block(self, was_interrupted: bool) -> Block {
        // Some servers close the braces of a call that they cut off, so it may well parse.
        let checked = if was_interrupted { Err(CUT_OFF.into()) } else { self.checked_arguments() };
        let (arguments, fault) = match checked {
            Ok(arguments) => (arguments, None),
            Err(fault) => (json!({}), Some(fault)),
        };

        // The call stays in the history, so its id and name must suit every wire.
        let is_portable = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let keeps_id = (1..=40).contains(&self.id.len()) && self.id.chars().all(is_portable);
        let id = if keeps_id { self.id } else { new_call_id() };
        let name = self.name.trim().chars().take(64).map(|c| if is_portable(c) { c } else { '_' });
        let name = Some(name.collect::<String>()).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| "unnamed".into());
        let content = BlockContent::Call(ToolCall { id, name, arguments, fault });
        Block { content, native: self.native }
    }

    fn checked_arguments(&self) -> Result<Value, String> {
        let too_deep = || {
            format!("The arguments nest more than {MAX_NESTING} levels, so the call did not run.")
        };
        match parse_arguments(&self.arguments) {
            Ok(arguments) if nests_beyond(&arguments, MAX_NESTING) => Err(too_deep()),
            Ok(arguments) => Ok(arguments),
            Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
            Err(error) if error.is_eof() => Err(CUT_OFF.into()),
            Err(error) => Err(format!(
                "The arguments were not a valid JSON object ({}), so the call did not run. \
                 Call it again.",
                elide(&error.to_string(), 200)
            )),
        }
    }
}

pub fn parse_arguments(text: &str) -> serde_json::Result<Value> {
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    match serde_json::from_str(&mend_surrogates(text))? {
        Value::Null => Ok(json!({})),
        Value::String(encoded_twice) => serde_json::from_str(&encoded_twice).map(Value::Object),
        other => serde_json::from_value(other).map(Value::Object),
    }
}
