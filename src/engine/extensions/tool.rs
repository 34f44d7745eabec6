//! The tools that extensions add.

use std::sync::{Arc, Weak};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::{ExtensionHost, as_text};
use crate::base::text::{code_block, code_span};
use crate::customize::extensions::{Extension, Extensions, ToolOffer};
use crate::engine::gate::Gate;
use crate::journal::{Card, Content, Kind};
use crate::model::ToolSpec;
use crate::policy::Access;
use crate::tools::{Call, Context, Output, Tool, plain_call};

#[derive(Clone)]
pub struct ExtensionTool {
    gate: Weak<Gate>,
    extension: Arc<Extension>,
    offer: ToolOffer,
}

impl ExtensionTool {
    pub fn all(extensions: &Extensions, gate: &Weak<Gate>) -> Vec<Arc<dyn Tool>> {
        let tools = extensions.tools().map(|(extension, offer)| Self {
            gate: gate.clone(),
            extension: extension.clone(),
            offer: offer.clone(),
        });
        tools.map(|tool| Arc::new(tool) as _).collect()
    }
}

impl Tool for ExtensionTool {
    fn name(&self) -> &str {
        &self.offer.name
    }

    fn spec(&self) -> ToolSpec {
        let ToolOffer { name, description, parameters, .. } = self.offer.clone();
        ToolSpec { name, description, parameters: json!(parameters) }
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let required = self.offer.parameters.get("required").and_then(Value::as_array);
        let mut required = required.into_iter().flatten().filter_map(Value::as_str);
        if let Some(name) = required.find(|name| arguments[name].is_null()) {
            bail!("The argument `{name}` is missing. Add it and call again.");
        }
        let Self { gate, extension, offer } = self.clone();
        let title = code_span(&format!("{}: {}", extension.source.name, offer.name));
        let shown = Content::Markdown(code_block("json", &format!("{arguments:#}")));
        let card = Card::new(Kind::Other, title).with(shown);
        Ok(plain_call(card, Access::External, async move |_| {
            let gate = gate.upgrade().context("the turn has ended")?;
            let host = ExtensionHost::with_gate(&gate);
            Ok(Output::text(as_text(extension.call(offer.handler, arguments, &host).await?)))
        }))
    }
}
