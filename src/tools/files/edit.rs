//! `edit`: replacements in one file, all or none.

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::{self, ChangeRequest};
use super::{Target, matching};
use crate::tool_registry;
use crate::tools::{BuiltIn, Call, Context};
use crate::workspace::files::{Change, Text};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    path: String,
    edits: Vec<Replacement>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Replacement {
    #[serde(alias = "old_string", alias = "oldText", alias = "oldString", alias = "old_str")]
    old_text: String,
    #[serde(alias = "new_string", alias = "newText", alias = "newString", alias = "new_str")]
    new_text: String,
    #[serde(default, alias = "replaceAll", skip_serializing_if = "std::ops::Not::not")]
    replace_all: bool,
}

impl BuiltIn for Edit {
    const NAME: &str = tool_registry::EDIT;
    const DESCRIPTION: &str = "Change part of a file. Each old_text must be copied exactly from it and \
        occur once, unless replace_all. Edits apply in order.";

    /// Models often give a single replacement's fields beside the path.
    fn reshape(mut arguments: Value) -> Value {
        if let Some(fields) = arguments.as_object_mut()
            && fields.get("edits").is_none_or(Value::is_null)
        {
            fields.insert("edits".into(), vec![Value::from(fields.clone())].into());
        }
        arguments
    }

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        let Self { path, edits } = self;
        ensure!(!edits.is_empty(), "edits is empty. Give an old_text and a new_text.");
        change::call(&path, Box::new(edits), context)
    }
}

#[async_trait]
impl ChangeRequest for Vec<Replacement> {
    fn verb(&self) -> &str {
        "Edit"
    }

    fn summary(&self, name: &str, change: &Change) -> String {
        match self.as_slice() {
            [edit] if !edit.replace_all => format!("Edited {name} at line {}.", change.line),
            _ => format!("Edited {name}: made every replacement, from line {} on.", change.line),
        }
    }

    async fn plan(&self, target: &Target, context: &Context) -> Result<Change> {
        let (edits, name) = (self.clone(), target.name.clone());
        let rewrite = move |old: Option<&Text>| {
            let missing = || format!("{name} does not exist. Use write to create a file.");
            let mut text = old.with_context(missing)?.as_str().to_owned();
            for (index, edit) in edits.iter().enumerate() {
                let [old, new] = [&edit.old_text, &edit.new_text].map(|t| t.replace("\r\n", "\n"));
                let replaced = matching::replace(text, &old, &new, edit.replace_all);
                text = replaced.with_context(|| match edits.len() {
                    1 => format!("{name} is unchanged"),
                    all => format!("{name} is unchanged, as edit {} of {all} failed", index + 1),
                })?;
            }
            Ok(text)
        };
        let change = context.files.plan(&target.path, rewrite).await?;
        ensure!(!change.is_empty(), "These edits change nothing: new_text equals old_text.");
        Ok(change)
    }
}
