//! An extension's own process: a Lua state that runs what the server asks it to.

mod json;
mod runs;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use mlua::{Function, Lua};
pub use runs::too_slow;
use runs::{MAX_MEMORY, Runs};

use crate::base::files;
use crate::platform::stdio;

/// The `kit` table, with its type annotations.
pub const API: &str = include_str!("kit.lua");
/// The first argument of an extension's process. The second is the extension's file.
pub const ROLE: &str = "--launcher=extension";

/// Returns at once, unless this process was started to run an extension.
pub fn run_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|role| role == ROLE) {
        let file = arguments.next().unwrap_or_default();
        std::process::exit(serve(file.as_ref()).is_err().into());
    }
}

/// Compiles the file without running any of it.
pub fn check_syntax(file: &Path) -> Result<()> {
    compile(&Lua::new(), file).map(drop)
}

fn serve(file: &Path) -> Result<()> {
    // The server's messages get descriptors of their own, which `io.read` and `io.write` miss.
    let (input, output) = stdio::take_over()?;
    let (lua, runs) = (Lua::new(), Arc::new(Runs::new(input, output)));
    match prepare(&lua, file, runs.clone()) {
        Ok(dispatch) => runs.serve(&lua, dispatch),
        Err(error) => runs.exit_with(format!("{error:#}")),
    }
}

/// Returns the function that runs a handler.
fn prepare(lua: &Lua, file: &Path, runs: Arc<Runs>) -> Result<Function> {
    lua.set_memory_limit(MAX_MEMORY)?;
    let host = lua.create_table()?;
    host.set("main", compile(lua, file)?)?;
    host.set("folder", file.parent().unwrap_or(file).to_string_lossy().into_owned())?;
    // Each returns whether it worked and then its result, so that Lua can name the caller's line.
    let request = lua.create_function(move |lua, request: mlua::Value| {
        let request = json::from_lua(&request).and_then(|it| Ok(serde_json::from_value(it)?));
        json::result(lua, request.and_then(|request| runs.request(lua, request)))
    })?;
    let encode = lua.create_function(|lua, value: mlua::Value| {
        json::result(lua, json::from_lua(&value).map(|json| json.to_string().into()))
    })?;
    let decode = lua.create_function(|lua, text: mlua::LuaString| {
        json::result(lua, serde_json::from_slice(&text.as_bytes()).map_err(Into::into))
    })?;
    host.set("request", request)?;
    host.set("encode", encode)?;
    host.set("decode", decode)?;
    Ok(lua.load(API).set_name("=kit").call(host)?)
}

fn compile(lua: &Lua, file: &Path) -> Result<Function> {
    let mut source = files::read_text(file)?.context("the file is gone")?;
    if source.starts_with("#!") {
        source.insert_str(0, "--");
    }
    let name = format!("@{}", file.file_name().unwrap_or_default().display());
    lua.load(source).set_name(name).into_function().map_err(|error| anyhow!("{error}"))
}
