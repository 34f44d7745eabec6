//! The agent asks for information: a form, field by field, or a visit to a web page.

use std::collections::BTreeMap;

use agent_client_protocol::v1::Responder;
use anyhow::{Result, ensure};

use crate::protocol::acp::{
    self, ElicitationAction as Action, ElicitationContentValue as Value,
    ElicitationPropertySchema as Schema,
};
use crate::tui::dialogs::{Field, Picker};
use crate::tui::list::Item;
use crate::tui::transcript::Severity;
use crate::tui::ui::Ui;

pub async fn ask(
    ui: Ui,
    request: acp::CreateElicitationRequest,
    responder: Responder<acp::CreateElicitationResponse>,
) -> Result<()> {
    let asking = async {
        let _only_question = ui.lock_questions().await;
        let action = match &request.mode {
            acp::ElicitationMode::Form(form) => {
                fill(&ui, &request.message, &form.requested_schema).await
            }
            acp::ElicitationMode::Url(page) => visit(&ui, &request.message, &page.url).await,
            _ => Some(Action::Decline),
        };
        Ok(acp::CreateElicitationResponse::new(action.unwrap_or(Action::Cancel)))
    };
    let response = responder.cancellation().run_until_cancelled(asking).await;
    Ok(responder.respond_with_result(response)?)
}

async fn agrees(ui: &Ui, message: &str, yes: &str) -> Option<bool> {
    let items = vec![Item::new(yes, ""), Item::new("Decline", "")];
    Some(ui.open(|answer| Picker::new(message, items, 0, answer), true).await? == 0)
}

async fn visit(ui: &Ui, message: &str, address: &str) -> Option<Action> {
    let url = url::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(url) = url else {
        ui.notify(Severity::Warning, format!("Declined to open {address}, which is no web page."));
        return Some(Action::Decline);
    };
    ui.notify(Severity::Info, url.as_str());
    let offer = format!("Open {} in the browser", url.host_str().unwrap_or_default());
    if !agrees(ui, message, &offer).await? {
        return Some(Action::Decline);
    }
    if open::that_detached(url.as_str()).is_err() {
        ui.notify(
            Severity::Warning,
            "No browser could be started: open the address above yourself.",
        );
    }
    Some(Action::Accept(acp::ElicitationAcceptAction::new()))
}

async fn fill(ui: &Ui, message: &str, form: &acp::ElicitationSchema) -> Option<Action> {
    if !agrees(ui, message, if form.properties.is_empty() { "Accept" } else { "Answer" }).await? {
        return Some(Action::Decline);
    }
    let mut content = BTreeMap::new();
    for (number, (name, schema)) in (1..).zip(&form.properties) {
        let is_required = form.required.iter().flatten().any(|required| required == name);
        let described = serde_json::json!(schema);
        let mut title = described["title"].as_str().unwrap_or(name).to_owned();
        title += &format!("  {number} of {}", form.properties.len());
        title += if is_required { "" } else { ", optional" };
        if let Some(description) = described["description"].as_str() {
            title += &format!("\n{description}");
        }
        let question = Question { ui, title, is_required, schema, described };
        if let Some(value) = question.ask().await? {
            content.insert(name.clone(), value);
        }
    }
    Some(Action::Accept(acp::ElicitationAcceptAction::new().content(content)))
}

/// One field. Its methods give `None` if the user gives up, and `Some(None)` if they skip it.
struct Question<'a> {
    ui: &'a Ui,
    title: String,
    is_required: bool,
    schema: &'a Schema,
    /// The schema as JSON, where every type keeps its title, default and bounds alike.
    described: serde_json::Value,
}

impl Question<'_> {
    async fn ask(&self) -> Option<Option<Value>> {
        match (self.schema, options(&self.described)) {
            (Schema::Array(_), _) => self.several(options(&self.described["items"])).await,
            (Schema::Boolean(_), _) => {
                let answers = [("Yes", true), ("No", false)];
                self.one(answers.map(|(label, it)| (label.into(), Value::Boolean(it))).into()).await
            }
            (_, options) if options.is_empty() => self.typed().await,
            (_, options) => {
                self.one(options.into_iter().map(|(l, v)| (l, Value::String(v))).collect()).await
            }
        }
    }

    async fn one(&self, options: Vec<(String, Value)>) -> Option<Option<Value>> {
        let default =
            options.iter().position(|(_, v)| serde_json::json!(v) == self.described["default"]);
        let choices = options.into_iter().map(|(label, value)| (Item::new(label, ""), Some(value)));
        let skip = (!self.is_required).then(|| (Item::new("Skip", ""), None));
        self.ui.pick(&self.title, choices.chain(skip).collect(), default.unwrap_or_default()).await
    }

    async fn several(&self, options: Vec<(String, String)>) -> Option<Option<Value>> {
        let mut ticked: Vec<String> =
            serde_json::from_value(self.described["default"].clone()).unwrap_or_default();
        let (mut title, mut selected) = (self.title.clone(), 0);
        loop {
            let mark = |value| if ticked.contains(value) { '☑' } else { '☐' };
            let items = options
                .iter()
                .map(|(label, value)| Item::new(format!("{} {label}", mark(value)), ""));
            let items = items.chain([Item::new("Done", "")]).collect();
            selected = self.ui.show(|answer| Picker::new(&title, items, selected, answer)).await?;
            match options.get(selected) {
                Some((_, value)) if ticked.contains(value) => ticked.retain(|other| other != value),
                Some((_, value)) => ticked.push(value.clone()),
                None if ticked.is_empty() && !self.is_required => return Some(None),
                None => match self.check(ticked.len() as f64, "minItems", "maxItems", " choices") {
                    Ok(()) => return Some(Some(Value::StringArray(ticked))),
                    Err(problem) => title = format!("{}\n{problem}", self.title),
                },
            }
        }
    }

    async fn typed(&self) -> Option<Option<Value>> {
        let mut text = match &self.described["default"] {
            serde_json::Value::Null => String::new(),
            default => default.as_str().map_or_else(|| default.to_string(), String::from),
        };
        let mut title = self.title.clone();
        loop {
            text = self.ui.show(|answer| Field::new(&title, &text, answer)).await?;
            match self.parse(&text) {
                Ok(value) => return Some(value),
                Err(problem) => title = format!("{}\n{problem}", self.title),
            }
        }
    }

    fn parse(&self, text: &str) -> Result<Option<Value>> {
        if text.is_empty() {
            ensure!(!self.is_required, "This needs an answer.");
            return Ok(None);
        }
        if !matches!(self.schema, Schema::Integer(_) | Schema::Number(_)) {
            self.check(text.chars().count() as f64, "minLength", "maxLength", " characters")?;
            return Ok(Some(Value::String(text.into())));
        }
        let number = text.parse().unwrap_or(f64::NAN);
        ensure!(number.is_finite(), "Give a number.");
        self.check(number, "minimum", "maximum", "")?;
        let whole = text.parse().map(Value::Integer);
        ensure!(whole.is_ok() || matches!(self.schema, Schema::Number(_)), "Give a whole number.");
        Ok(Some(whole.unwrap_or(Value::Number(number))))
    }

    fn check(&self, amount: f64, least: &str, most: &str, unit: &str) -> Result<()> {
        let least = self.described[least].as_f64().unwrap_or(f64::MIN);
        let most = self.described[most].as_f64().unwrap_or(f64::MAX);
        ensure!(amount >= least, "Give at least {least}{unit}.");
        ensure!(amount <= most, "Give at most {most}{unit}.");
        Ok(())
    }
}

/// The label and value of each option that a schema lists.
fn options(schema: &serde_json::Value) -> Vec<(String, String)> {
    let listed = ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array());
    let option = |option: &serde_json::Value| {
        let value = option.as_str().or(option["const"].as_str())?;
        Some((option["title"].as_str().unwrap_or(value).into(), value.into()))
    };
    listed.flatten().filter_map(option).collect()
}
