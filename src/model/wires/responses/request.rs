//! The body of an OpenAI Responses request.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::json::JsonString;
use serde_with::{As, skip_serializing_none};

use crate::model::Model;
use crate::model::wires::Prompt;
use crate::model::wires::body::{Joined, TextOrParts, encode, file_name};
use crate::model::wires::history::{Content, Item, ReplyBlock, without_trailing_thoughts};

/// A ChatGPT plan takes functions only inside a namespace.
const NAMESPACE: &str = "kit";

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value, strict: bool },
    Namespace { name: &'a str, description: &'a str, tools: Vec<Tool<'a>> },
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Message {
        role: &'static str,
        id: Option<&'a Value>,
        status: &'static str,
        phase: Option<&'a Value>,
        content: [Part<'a>; 1],
    },
    FunctionCall {
        id: Option<&'a Value>,
        call_id: &'a str,
        namespace: Option<&'static str>,
        name: &'a str,
        #[serde(with = "As::<JsonString>")]
        arguments: &'a Value,
        status: Option<&'a Value>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: TextOrParts<'a, Part<'a>>,
    },
    #[serde(untagged)]
    User {
        role: &'static str,
        content: Vec<Part<'a>>,
    },
    /// A reasoning item, exactly as the server sent it.
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: Joined<'a>, detail: &'static str },
    InputFile { filename: &'a str, file_data: Joined<'a> },
    OutputText { text: &'a str, annotations: [Value; 0] },
}

pub fn body(prompt: &Prompt, output_limit: Option<u64>) -> serde_json::Result<Vec<u8>> {
    let Model { info, options, endpoint } = prompt.model;
    let is_plan = endpoint.credential.is_chatgpt_plan();
    let thinks = prompt.thinking.level().is_some();
    let takes_sampling = !is_plan && !thinks;
    let fields = json!({
        "model": info.name,
        "stream": options.stream || is_plan,
        "store": false,
        "max_output_tokens": output_limit,
        "temperature": options.generation.temperature.filter(|_| takes_sampling),
        "top_p": options.generation.top_p.filter(|_| takes_sampling),
        "reasoning": { "effort": prompt.thinking.effort(), "summary": thinks.then_some("auto") },
        "include": thinks.then_some(["reasoning.encrypted_content"]),
        "prompt_cache_key": prompt.cache_key(),
        "instructions": prompt.system,
    });
    encode(fields, &tools(prompt, is_plan), "input", &input(prompt, is_plan))
}

fn tools<'a>(prompt: &'a Prompt, is_plan: bool) -> Vec<Tool<'a>> {
    let functions = prompt.tools.iter().map(|tool| Tool::Function {
        name: tool.name,
        description: tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let tools: Vec<_> = functions.collect();
    if !is_plan || tools.is_empty() {
        return tools;
    }
    vec![Tool::Namespace { name: NAMESPACE, description: "The coding agent's tools.", tools }]
}

fn input<'a>(prompt: &'a Prompt, is_plan: bool) -> Vec<Input<'a>> {
    let mut input = Vec::with_capacity(prompt.history.items.len());
    for item in &prompt.history.items {
        match item {
            Item::User(contents) => {
                let content = contents.iter().map(part).collect();
                input.push(Input::User { role: "user", content });
            }
            Item::Assistant(blocks) => {
                let blocks = without_trailing_thoughts(blocks).iter();
                input.extend(blocks.filter_map(|block| reply_item(block, is_plan)));
            }
            Item::Results(results) => {
                for (result, contents) in results {
                    let output = TextOrParts::new(contents, part);
                    input.push(Input::FunctionCallOutput { call_id: &result.call_id, output });
                }
            }
        }
    }
    input
}

fn reply_item<'a>(block: &ReplyBlock<'a>, is_plan: bool) -> Option<Input<'a>> {
    Some(match *block {
        ReplyBlock::Thought(_, native) => Input::Reasoning(native.get("item")?),
        ReplyBlock::Text(text, native) => Input::Message {
            role: "assistant",
            id: native.get("id"),
            status: "completed",
            phase: native.get("phase"),
            content: [Part::OutputText { text, annotations: [] }],
        },
        ReplyBlock::Call(call, native) => Input::FunctionCall {
            id: native.get("id"),
            call_id: &call.id,
            namespace: is_plan.then_some(NAMESPACE),
            name: &call.name,
            arguments: &call.arguments,
            status: native.get("status"),
        },
    })
}

fn part<'a>(content: &'a Content) -> Part<'a> {
    match content {
        Content::Text(text) => Part::InputText { text },
        Content::Media(media) if media.is_image() => {
            Part::InputImage { image_url: Joined::data_url(media), detail: "auto" }
        }
        Content::Media(media) => {
            Part::InputFile { filename: file_name(media), file_data: Joined::data_url(media) }
        }
    }
}
