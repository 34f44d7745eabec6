//! Google's `generateContent`, with the rules of Gemini 3.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Answer, Request, Said, Wire, data, items, only, signature, text, words};

const FIELDS: &str = "contents systemInstruction tools toolConfig generationConfig safetySettings";
const CONFIG: &str = "maxOutputTokens temperature topP topK stopSequences thinkingConfig";
const PART: &str = "text thought thoughtSignature inlineData functionCall functionResponse";
const STOPS: [&str; 4] = ["STOP", "STOP", "MAX_TOKENS", "SAFETY"];

pub struct Gemini;

impl Wire for Gemini {
    fn read(&self, request: &Request) -> Result<Vec<Said>> {
        let body = &request.body;
        only(body, FIELDS)?;
        body.get("generationConfig").map(|config| only(config, CONFIG)).transpose()?;
        ensure!(!self.streams(request) || request.path.ends_with("alt=sse"), "alt=sse is missing");
        ensure!(!body["tools"].to_string().contains(r#""const":"#), "const is not supported");
        ensure!(body["contents"][0]["role"] == "user", "the first turn must be the user's");

        let system = body.get("systemInstruction");
        let system = system.map(|system| Said::saying("system", &system["parts"][0]["text"]));
        let mut conversation = Vec::from_iter(system);
        for content in request.messages() {
            let parts = items(&content["parts"]);
            ensure!(!parts.is_empty(), "parts must not be empty");
            if parts.iter().any(|part| part.get("functionResponse").is_some()) {
                let calls = conversation.last().map_or(0, |said| said.calls.len());
                ensure!(parts.len() == calls, "one turn must hold a response for each call");
                for part in parts {
                    conversation.push(result(&part["functionResponse"])?);
                }
                continue;
            }
            let mut said = Said::by(if content["role"] == "model" { "assistant" } else { "user" });
            for part in parts {
                read_part(part, &self.model(request), &mut said)?;
            }
            conversation.push(said);
        }
        Ok(conversation)
    }

    fn events(&self, answer: &Answer) -> (Vec<String>, Vec<String>) {
        let content = parts(answer).into_iter().map(|part| data(candidate(vec![part])));
        (content.collect(), vec![data(last(answer, vec![json!({"text": ""})]))])
    }

    fn whole(&self, answer: &Answer) -> Value {
        last(answer, parts(answer))
    }

    fn model(&self, request: &Request) -> String {
        request.path.rsplit(['/', ':']).nth(1).unwrap_or_default().into()
    }

    fn streams(&self, request: &Request) -> bool {
        request.path.contains(":streamGenerateContent")
    }
}

fn parts(answer: &Answer) -> Vec<Value> {
    let mut parts = Vec::from_iter(answer.thought().map(|thought| {
        json!({"text": thought, "thought": true, "thoughtSignature": signature(&answer.model, thought)})
    }));
    parts.extend(answer.reply.chunks.iter().map(|text| json!({"text": text})));
    for (index, call) in answer.reply.calls.iter().enumerate() {
        let mut part =
            json!({"functionCall": {"id": call.id, "name": call.name, "args": call.object()}});
        if index == 0 {
            part["thoughtSignature"] = signature(&answer.model, &call.name).into();
        }
        parts.push(part);
    }
    parts
}

fn candidate(parts: Vec<Value>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}}]})
}

fn last(answer: &Answer, parts: Vec<Value>) -> Value {
    let mut event = candidate(parts);
    event["candidates"][0]["finishReason"] = answer.stop(STOPS).into();
    event["usageMetadata"] = json!({
        "totalTokenCount": answer.input + answer.output,
        "promptTokenCount": answer.input,
        "cachedContentTokenCount": answer.reply.cached,
        "thoughtsTokenCount": answer.output / 2,
        "candidatesTokenCount": answer.output - answer.output / 2,
    });
    event
}

fn read_part(part: &Value, model: &str, said: &mut Said) -> Result<()> {
    only(part, PART)?;
    let signed = &part["thoughtSignature"];
    if let Some(call) = part.get("functionCall") {
        ensure!(call["args"].is_object(), "args must be an object");
        let is_excused = *signed == "skip_thought_signature_validator"
            || (signed.is_null() && !said.calls.is_empty());
        let is_signed = *signed == signature(model, &text(&call["name"]));
        ensure!(is_signed || is_excused, "a function call lacks a valid thought_signature");
        said.calls.push(text(&call["id"]));
    } else if let Some(media) = part.get("inlineData") {
        only(media, "mimeType data")?;
        said.media.push(text(&media["data"]));
    } else if part["thought"] == true {
        let thought = text(&part["text"]);
        ensure!(*signed == signature(model, &thought), "corrupted thought signature");
        said.thoughts.push(thought);
    } else {
        said.texts.push(words(&part["text"])?);
    }
    Ok(())
}

fn result(result: &Value) -> Result<Said> {
    only(result, "id name response parts")?;
    words(&result["name"])?;
    let response = &result["response"];
    Ok(Said {
        answers: text(&result["id"]),
        media: items(&result["parts"])
            .iter()
            .map(|part| text(&part["inlineData"]["data"]))
            .collect(),
        ..Said::saying("tool", response.get("error").unwrap_or(&response["output"]))
    })
}
