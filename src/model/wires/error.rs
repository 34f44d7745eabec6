//! Why an attempt failed. Providers share no error codes, so the cause is told from the status and
//! from phrases in the error. It decides between a retry, a workaround and advice to the user.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use serde_json::Value;

use super::prompt::Tool;
use crate::base::json::{items, text};
use crate::base::text::one_line;
use crate::model::{Failure, FailureKind, Model};

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "billing_error",
    "credit balance",
    "insufficient balance",
    "insufficient credits",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api_key_invalid"];
const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "too many requests"];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "request_too_large",
    "context_length_exceeded",
    "exceeds the context",
    "exceed context limit",
    "maximum context length",
    "maximum prompt length",
    "reduce the length of the messages",
    "input token count",
    "exceeds the available context size",
    "than the context length",
    "exceeds the limit of",
];
/// The size of the window follows one of these.
const BEFORE_WINDOW: &[&str] = &[
    "context size (",
    "context length is ",
    "prompt length is ",
    "tokens > ",
    "tokens allowed (",
    "exceeds the limit of ",
];
const MEDIA: &[&str] = &["image", "pdf", "audio", "multimodal"];
const REASONING: &[&str] =
    &["thinking", "reasoning", "signature", "encrypted", "thought", "different conversation"];
const THINKING_OPTION: &[&str] = &[
    "effort",
    "budget",
    "disabled",
    "thinking.type",
    "thinking level",
    "thinking_level",
    "chat_template_kwargs",
];

#[derive(Debug, Default)]
pub struct ProviderError {
    /// The HTTP status, or the one named by an error inside a stream.
    status: Option<u16>,
    /// The provider's own words, or what went wrong on the way.
    message: String,
    /// The whole error in lower case, codes and details included.
    full_text: String,
    /// Set where the cause need not be guessed from the text.
    known_cause: Option<Cause>,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The same request may well work later.
    Transient,
    /// Waiting a little will not help.
    Down,
    Quota,
    BadKey,
    Overflow,
    /// The provider will never accept the request as it is.
    Invalid,
}

impl ProviderError {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { message: message.into(), known_cause: Some(cause), ..Self::default() }
    }

    /// The provider ended the reply for a reason that makes it useless.
    pub fn stopped(reason: &str) -> Self {
        Self::new(Cause::Transient, format!("the reply stopped with {reason}"))
    }

    pub fn from_transport(error: reqwest::Error) -> Self {
        let is_lasting = error.is_builder() || error.is_redirect();
        let error = anyhow::Error::from(error.without_url());
        let message = format!("the connection failed: {}", error.root_cause());
        if message.contains("certificate") {
            Self::new(Cause::Down, format!("{message}. If you trust its issuer, set SSL_CERT_FILE"))
        } else {
            Self::new(if is_lasting { Cause::Invalid } else { Cause::Transient }, message)
        }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let mut parsed = Self::from_error(&serde_json::from_str(body).unwrap_or(body.into()));
        parsed.status = Some(status);
        let in_millis = header("retry-after-ms").and_then(parse_seconds).map(|wait| wait / 1000);
        let in_seconds = header("retry-after").and_then(parse_seconds);
        let as_date = header("retry-after").and_then(time_until);
        parsed.retry_after = in_millis.or(in_seconds).or(as_date).or(parsed.retry_after);
        parsed.known_cause = match (header("x-should-retry"), parsed.cause()) {
            (Some("true"), Cause::Invalid) => Some(Cause::Transient),
            (Some("false"), Cause::Transient) => Some(Cause::Down),
            _ => None,
        };
        parsed
    }

    /// From an error in any provider's shape.
    pub fn from_error(body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let words = [&error["metadata"]["raw"], &error["message"], &error["detail"], error];
        let message = words.into_iter().find_map(Value::as_str);
        let delay = |detail: &Value| parse_seconds(text(&detail["retryDelay"]).strip_suffix('s')?);
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code));
        Self {
            status: code.map(|code| code as u16),
            message: message.map_or_else(|| error.to_string(), Into::into),
            full_text: body.to_string().to_lowercase(),
            known_cause: None,
            retry_after: items(&error["details"]).find_map(delay),
        }
    }

    /// Removes the key from the message, since some providers quote the one that they were sent.
    pub fn without_key(mut self, token: Option<&str>) -> Self {
        // A placeholder such as "x" is no secret, and would match everywhere.
        if let Some(token) = token.map(str::trim).filter(|token| token.len() > 3) {
            self.message = self.message.replace(token, "[key]");
        }
        self
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.full_text.contains(phrase))
    }

    pub fn cause(&self) -> Cause {
        self.known_cause.unwrap_or(match self.status {
            Some(402) => Cause::Quota,
            _ if self.mentions(QUOTA) => Cause::Quota,
            Some(401) => Cause::BadKey,
            _ if self.mentions(BAD_KEY) => Cause::BadKey,
            Some(429) => Cause::Transient,
            Some(413) => Cause::Overflow,
            _ if self.mentions(RATE_LIMIT) => Cause::Transient,
            _ if self.mentions(OVERFLOW) => Cause::Overflow,
            Some(403) => Cause::BadKey,
            Some(408 | 409 | 500..) => Cause::Transient,
            None if !self.mentions(&["invalid_", "policy", "image"]) => Cause::Transient,
            _ => Cause::Invalid,
        })
    }

    /// Errs towards yes: servers word this in many ways, and rejected media that stayed in the
    /// history would fail every later request.
    pub fn may_blame_media(&self) -> bool {
        match self.status {
            Some(413) => true,
            Some(404) | None => self.cause() == Cause::Invalid && self.mentions(MEDIA),
            // llama-server's answer to an image that its model cannot see.
            Some(500) => self.mentions(MEDIA),
            Some(_) => self.cause() == Cause::Invalid,
        }
    }

    /// Whether this is llama-server's error for a model that writes prose after a call.
    pub fn blames_output(&self) -> bool {
        self.mentions(&["failed to parse input at pos"])
    }

    pub fn blames_reasoning(&self) -> bool {
        self.mentions(REASONING)
    }

    pub fn blames_thinking_option(&self) -> bool {
        self.mentions(THINKING_OPTION)
    }

    /// Whether the request was rejected in a way that any of its fields could have caused.
    pub fn is_bad_request(&self) -> bool {
        matches!(self.status, Some(400 | 422)) && self.cause() == Cause::Invalid
    }

    pub fn demands_reasoning_content(&self) -> bool {
        self.mentions(&["reasoning_content"])
            && self.mentions(&["missing", "passed back", "requir"])
    }

    /// The tool whose schema is at fault, which providers give by name or by position.
    pub fn blamed_tool<'a>(&self, tools: &[Tool<'a>]) -> Option<&'a str> {
        if !self.mentions(&["schema", "parameters"]) {
            return None;
        }
        let is_quoted = |tool: &&Tool| self.message.split(['\'', '"', '`']).any(|w| w == tool.name);
        let position = || self.number_after(&["function_declarations[", "tools[", "tools."]);
        Some(tools.iter().find(is_quoted).or_else(|| tools.get(position()? as usize))?.name)
    }

    fn number_after(&self, phrases: &[&str]) -> Option<u64> {
        phrases.iter().find_map(|phrase| {
            let (_, rest) = self.full_text.split_once(phrase)?;
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        })
    }

    /// For the log, which must not hold a provider's own words: they can quote the request.
    pub fn summary(&self) -> &str {
        if self.full_text.is_empty() { &self.message } else { "the provider reported an error" }
    }

    pub fn describe(&self, model: &Model) -> String {
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let message = one_line(&self.message, 600);
        let message = if message.is_empty() { "no reason given" } else { &message };
        format!("{}: {}{status}.", model.info.id(), message.trim_end_matches('.'))
    }

    pub fn into_failure(self, model: &Model) -> Failure {
        let (provider, server) = (&model.info.provider, model.endpoint.url.origin());
        let server = server.ascii_serialization();
        let (kind, advice) = match (self.cause(), self.retry_after) {
            (Cause::Transient | Cause::Down, Some(wait)) if wait.as_secs() > 0 => {
                (FailureKind::Unavailable, format!("Try again in {} s.", wait.as_secs()))
            }
            (Cause::Transient | Cause::Down, _) => (
                FailureKind::Unavailable,
                format!("Check that {server} is up and try again, or choose another model."),
            ),
            (Cause::Quota, _) => (
                FailureKind::Unavailable,
                "Check the account's credit and limits, or choose another model.".into(),
            ),
            (Cause::BadKey, _) if provider == "custom" => {
                (FailureKind::Unauthorized, "Check the key in `provider-api-key`.".into())
            }
            (Cause::BadKey, _) => (
                FailureKind::Unauthorized,
                format!("Check the key, or run `kit auth login {provider}`."),
            ),
            (Cause::Overflow, _) => (
                FailureKind::Overflow { context: self.number_after(BEFORE_WINDOW) },
                "Shorten the prompt, or choose a model with a larger context window.".into(),
            ),
            (Cause::Invalid, _) => (
                FailureKind::Other,
                format!(
                    "Check the model's name and settings, and the address and wire of {server}."
                ),
            ),
        };
        Failure { kind, message: format!("{} {advice}", self.describe(model)) }
    }
}

impl From<serde_json::Error> for ProviderError {
    fn from(error: serde_json::Error) -> Self {
        // JSON that breaks off part of the way was garbled; anything else is another protocol.
        let is_garbled = !error.is_data() && error.column() > 1;
        let cause = if is_garbled { Cause::Transient } else { Cause::Invalid };
        Self::new(cause, format!("the reply is not the JSON of this wire: {error}"))
    }
}

fn parse_seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}

fn time_until(date: &str) -> Option<Duration> {
    httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok()
}
