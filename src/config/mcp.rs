//! `mcpServers` entries. Each is read by itself, so that a broken one stops no other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::variables::{Syntax, substitute_all};
use super::{Config, Document, Problem, decode, same_name};
use crate::base::Environment;

pub struct McpEntry {
    pub name: String,
    /// The file or variable that defines it.
    pub source: String,
    pub server: Result<McpServer>,
    /// Unknown keys.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct McpServer {
    pub transport: McpTransport,
    pub allowed_tools: Option<Vec<String>>,
    pub excluded_tools: Vec<String>,
    /// For one call.
    pub timeout: Option<Duration>,
    pub oauth: McpOauth,
}

#[derive(Clone)]
pub enum McpTransport {
    Stdio {
        argv: Vec<String>,
        env: Vec<(String, String)>,
        cwd: Option<PathBuf>,
    },
    /// With no `protocol`, the server may speak either.
    Remote {
        url: Url,
        headers: Vec<(String, String)>,
        protocol: Option<McpProtocol>,
    },
    /// Selects core tools: `fs`, `bash`, `todo` or `http`.
    Builtin {
        name: String,
        allowed_directories: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum McpProtocol {
    Http,
    Sse,
}

/// For a server that registers no clients by itself.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct McpOauth {
    /// The client that you registered
    pub client_id: Option<String>,
    /// Its secret, if it has one
    pub client_secret: Option<String>,
    /// The scopes to ask for
    pub scopes: Vec<String>,
    /// The loopback port in its redirect address
    pub callback_port: Option<u16>,
}

/// An MCP server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "McpServer")]
pub(super) struct WrittenServer {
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
struct Origin<'a> {
    source: String,
    base: &'a Path,
    env: &'a Environment,
    syntax: Syntax,
    describe: &'a dyn Fn(&Problem) -> String,
}

impl Config {
    /// The servers that are switched on. Of two with one name, the higher layer's counts.
    pub fn mcp_servers(&self) -> Vec<McpEntry> {
        let read = |(name, value): (&String, &Value)| {
            let layer = self.layer_defining("mcpServers", name)?;
            let origin = Origin {
                source: layer.source.name("mcpServers"),
                base: &layer.base,
                env: &self.env,
                syntax: Syntax::Kit,
                describe: &|problem| layer.describe(problem),
            };
            origin.entry("mcpServers", name, value.clone())
        };
        // A built-in entry only takes tools away, which `bare` must not undo.
        let entries = self
            .settings
            .mcp_servers
            .iter()
            .filter(|(_, raw)| !self.settings.bare || restricts_core_tools(raw));
        entries.filter_map(read).collect()
    }

    /// An entry that restricts the core tools cannot just be left out when it is broken.
    pub fn check_restrictions(&self) -> Result<()> {
        if !self.settings.mcp_servers.values().any(restricts_core_tools) {
            return Ok(());
        }
        let restricts = |entry: &McpEntry| {
            self.settings.mcp_servers.get(&entry.name).is_some_and(restricts_core_tools)
        };
        self.mcp_servers()
            .into_iter()
            .filter(restricts)
            .try_for_each(|entry| entry.server.map(drop))
    }
}

/// The servers of a `.mcp.json`; none if there is no such file.
pub fn read_mcp_json(path: &Path, env: &Environment) -> Result<Vec<McpEntry>> {
    let Some(document) = Document::read(path)? else { return Ok(Vec::new()) };
    let listed = ["mcpServers", "servers"].map(|key| Some((key, document.value.get(key)?)));
    let (key, servers) = listed.into_iter().flatten().next().unwrap_or(("", &document.value));
    if !servers.is_object() && !servers.is_null() {
        bail!("{}: expected servers by name, under `mcpServers`", path.display());
    }
    let origin = Origin {
        source: path.display().to_string(),
        base: path.parent().unwrap_or(path),
        env,
        syntax: Syntax::McpJson,
        describe: &|problem| document.describe(problem),
    };
    let entries = servers.as_object().into_iter().flatten().filter(|(name, _)| *name != "$schema");
    Ok(entries.filter_map(|(name, value)| origin.entry(key, name, value.clone())).collect())
}

pub(super) fn is_builtin(server: &Value) -> bool {
    // A kind that is yet to be substituted could turn out to be anything.
    let kinds = server.as_object().into_iter().flatten();
    let mut kinds = kinds.filter(|(key, _)| same_name(key, "type") || same_name(key, "transport"));
    kinds.any(|(_, kind)| decode(kind).map_or(true, |(kind, _): (Kind, _)| kind == Kind::Builtin))
}

impl Origin<'_> {
    fn entry(&self, parent: &str, name: &str, mut value: Value) -> Option<McpEntry> {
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
        let name = written.name.as_deref().map(str::to_ascii_lowercase);
        let name = name
            .filter(|name| ["fs", "bash", "todo", "http"].contains(&name.as_str()))
            .ok_or_else(|| Problem::new(&["name"], "expected one of fs, bash, todo, http"))?;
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

fn restricts_core_tools(server: &Value) -> bool {
    is_builtin(server) && ["fs", "bash", "todo", "http"].iter().any(|name| server["name"] == *name)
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
