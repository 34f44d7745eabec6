//! An entry in every form that people and other agents write it in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{McpEntry, McpGrant, McpOauth, McpProtocol, McpServer, McpTransport};
use crate::base::{Environment, text};
use crate::config::variables::{Syntax, substitute_all};
use crate::config::{Problem, decode, same_name};

const BUILT_IN: [&str; 4] = ["fs", "bash", "todo", "http"];

/// An MCP server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "McpServer")]
pub struct WrittenServer {
    /// How to reach it [default: local with a command; either remote kind with a url]
    #[serde(alias = "transport")]
    r#type: Option<Kind>,
    /// The program to start, with its arguments
    #[schemars(extend("type" = ["array", "string"]))]
    command: Vec<String>,
    /// More arguments
    args: Vec<String>,
    /// Variables for the program
    environment: BTreeMap<String, String>,
    /// The same as `environment`
    env: BTreeMap<String, String>,
    /// The folder to start it in [default: the session's]
    cwd: Option<PathBuf>,
    /// The address of a remote server
    url: Option<String>,
    /// Headers for a remote server: a map, or a list of `Name: value`
    headers: Option<Value>,
    /// How to sign in to a remote server
    oauth: McpOauth,
    /// Which built-in tools: fs, bash, todo or http
    name: Option<String>,
    /// Options of the built-in tools
    options: BuiltinOptions,
    /// Offer only these tools
    allowed_tools: Option<Vec<String>>,
    /// Never offer these tools
    excluded_tools: Vec<String>,
    /// The most seconds for one call
    timeout: Option<f64>,
    /// Leave it out
    disabled: bool,
    /// The opposite of `disabled`
    enabled: Option<bool>,
    /// A note for yourself
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "McpKind")]
enum Kind {
    Local,
    Stdio,
    Remote,
    Http,
    Streamable,
    StreamableHttp,
    Sse,
    #[serde(alias = "inprocess")]
    Builtin,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct BuiltinOptions {
    /// The only folders that the file tools may use
    allowed_directories: Vec<PathBuf>,
}

/// Where some entries were written.
pub(super) struct Origin<'a> {
    pub source: String,
    pub base: &'a Path,
    pub env: &'a Environment,
    pub syntax: Syntax,
    pub describe: &'a dyn Fn(&Problem) -> String,
}

impl Origin<'_> {
    /// `None` if it is switched off.
    pub fn entry(&self, parent: &str, name: &str, mut value: Value) -> Option<McpEntry> {
        let keys: Vec<_> = [parent, name].into_iter().filter(|key| !key.is_empty()).collect();
        let describe = |problem: &Problem| (self.describe)(&problem.clone().under(&keys));
        // A server that is switched off needs none of its variables.
        let substituted = substitute_all(&mut value, self.env, self.syntax);
        let decoded = decode::<WrittenServer>(&value);
        if decoded.as_ref().is_ok_and(|(it, _)| it.disabled || it.enabled == Some(false)) {
            return None;
        }
        let mut warnings = Vec::new();
        let server = substituted.and(decoded).and_then(|(written, unknown)| {
            // Only warning of these would offer tools that the user meant to take away.
            let restricts = |it: &&Problem| {
                let is_filter =
                    |key: &String| text::nearest(key, ["allowedTools", "excludedTools"]).is_some();
                written.r#type == Some(Kind::Builtin) || it.keys.iter().any(is_filter)
            };
            unknown.iter().find(restricts).cloned().map_or(Ok(()), Err)?;
            warnings = Problem::summarize(&unknown, describe);
            refuse_decimals(&value)?;
            self.server(written)
        });
        let server = server.map_err(|problem| anyhow!(describe(&problem)));
        Some(McpEntry { name: name.into(), source: self.source.clone(), server, warnings })
    }

    fn server(&self, written: WrittenServer) -> Result<McpServer, Problem> {
        let transport = match written.r#type {
            Some(Kind::Builtin) => self.builtin(&written)?,
            Some(Kind::Local | Kind::Stdio) => self.stdio(&written)?,
            None if written.url.is_none() => self.stdio(&written)?,
            None => remote(&written, None)?,
            Some(Kind::Sse) => remote(&written, Some(McpProtocol::Sse))?,
            Some(_) => remote(&written, Some(McpProtocol::Http))?,
        };
        let McpOauth { grant, client_id, client_secret, .. } = &written.oauth;
        if *grant == McpGrant::ClientCredentials && (client_id.is_none() || client_secret.is_none())
        {
            return Err(Problem::new(&["oauth"], "this grant needs a clientId and a clientSecret"));
        }
        let timeout = written.timeout.map(Duration::try_from_secs_f64).transpose();
        Ok(McpServer {
            transport,
            allowed_tools: written.allowed_tools,
            excluded_tools: written.excluded_tools,
            timeout: timeout.map_err(|_| Problem::new(&["timeout"], "expected seconds"))?,
            oauth: written.oauth,
        })
    }

    fn stdio(&self, written: &WrittenServer) -> Result<McpTransport, Problem> {
        let mut argv = match written.command.as_slice() {
            [] => return Err(Problem::new(&[], "give it a `command` or a `url`")),
            [line] if written.args.is_empty() && !self.path(line).is_file() => {
                shlex::split(line)
                    .ok_or_else(|| Problem::new(&["command"], "a quote is never closed"))?
            }
            command => [command, &written.args].concat(),
        };
        if let Some(program) = argv.first_mut().filter(|program| program.starts_with("~/")) {
            *program = self.path(&program).display().to_string();
        }
        let env = written.env.clone().into_iter().chain(written.environment.clone()).collect();
        Ok(McpTransport::Stdio { argv, env, cwd: written.cwd.as_ref().map(|cwd| self.path(cwd)) })
    }

    fn builtin(&self, written: &WrittenServer) -> Result<McpTransport, Problem> {
        if self.syntax == Syntax::McpJson {
            return Err(Problem::new(&["type"], "a builtin entry belongs in .kit.yml"));
        }
        let unknown =
            || Problem::new(&["name"], format!("expected one of {}", BUILT_IN.join(", ")));
        let name = written.name.as_deref().and_then(built_in_name).ok_or_else(unknown)?.into();
        let folders = written.options.allowed_directories.iter().map(|folder| self.path(folder));
        Ok(McpTransport::Builtin { name, allowed_directories: folders.collect() })
    }

    fn path(&self, written: impl AsRef<Path>) -> PathBuf {
        self.env.absolute(written, self.base)
    }
}

fn remote(written: &WrittenServer, protocol: Option<McpProtocol>) -> Result<McpTransport, Problem> {
    let url = written.url.as_deref().and_then(|url| Url::parse(url).ok());
    let url = url
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Problem::new(&["url"], "expected an http or https address"))?;
    let headers = written.headers.as_ref().map(headers).transpose();
    let headers = headers.map_err(|problem| problem.under(&["headers"]))?.unwrap_or_default();
    Ok(McpTransport::Remote { url, headers, protocol })
}

fn headers(written: &Value) -> Result<Vec<(String, String)>, Problem> {
    if written.is_object() {
        return Ok(decode::<BTreeMap<String, String>>(written)?.0.into_iter().collect());
    }
    let split = |line: &String| match line.split_once(':') {
        Some((name, value)) => Ok((name.trim().into(), value.trim().into())),
        None => Err(Problem::new(&[], "expected each to be `Name: value`")),
    };
    // Without quotes, YAML reads `- Name: value` as a map.
    let item = |item: &Value| match item {
        Value::Object(_) => headers(item),
        line => Ok(vec![split(&decode(line)?.0)?]),
    };
    let items = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
    Ok(items.iter().map(item).collect::<Result<Vec<_>, _>>()?.concat())
}

fn built_in_name(written: &str) -> Option<&'static str> {
    BUILT_IN.into_iter().find(|name| same_name(name, written))
}

/// `None` for a kind that is misspelt, or yet to be substituted.
fn kinds(server: &Value) -> impl Iterator<Item = Option<Kind>> {
    let written = fields(server, "type").chain(fields(server, "transport"));
    written.map(|kind| Some(decode(kind).ok()?.0))
}

fn fields<'a>(server: &'a Value, key: &'static str) -> impl Iterator<Item = &'a Value> {
    let all = server.as_object().into_iter().flatten();
    all.filter(move |(written, _)| same_name(written, key)).map(|(_, value)| value)
}

pub fn may_be_builtin(server: &Value) -> bool {
    kinds(server).any(|kind| kind.is_none_or(|kind| kind == Kind::Builtin))
}

/// Whether it was meant as a builtin entry, sound or not.
pub fn restricts_core_tools(server: &Value) -> bool {
    let has_its_name =
        || fields(server, "name").any(|it| it.as_str().and_then(built_in_name).is_some());
    kinds(server).any(|kind| kind.map_or_else(has_its_name, |kind| kind == Kind::Builtin))
}

/// YAML has already read `3.10` as 3.1, so the text that was meant is lost.
fn refuse_decimals(server: &Value) -> Result<(), Problem> {
    let has_decimal = |key: &&str| match &server[*key] {
        Value::Array(items) => items.iter().any(Value::is_f64),
        Value::Object(entries) => entries.values().any(Value::is_f64),
        _ => false,
    };
    let key = ["command", "args", "env", "environment", "headers"].into_iter().find(has_decimal);
    key.map_or(Ok(()), |key| Err(Problem::new(&[key], "put a number such as 3.10 in quotes here")))
}
