//! Between Lua's values and JSON.

use anyhow::{Context, Result, bail, ensure};
use mlua::serde::ser::Options;
use mlua::{Lua, LuaSerdeExt, Table};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 16 << 20;

/// JSON's `null` becomes `nil`.
pub fn to_lua(lua: &Lua, value: &Value) -> mlua::Result<mlua::Value> {
    lua.to_value_with(value, Options::new().serialize_unit_to_null(false))
}

/// A result as `pcall` gives it: `true` and the value, or `false` and the error's message.
pub fn result(lua: &Lua, result: Result<Value>) -> mlua::Result<(bool, mlua::Value)> {
    let worked = result.is_ok();
    Ok((worked, to_lua(lua, &result.unwrap_or_else(|error| format!("{error:#}").into()))?))
}

/// Unlike mlua's own conversion, it takes a string that was cut inside a character, and bounds
/// what a table that holds one value many times can grow to.
pub fn from_lua(value: &mlua::Value) -> Result<Value> {
    Conversion { bytes: 0 }.value(value, 0)
}

struct Conversion {
    bytes: usize,
}

impl Conversion {
    fn value(&mut self, value: &mlua::Value, depth: usize) -> Result<Value> {
        self.bytes += size_of::<Value>() + value.as_string().map_or(0, |it| it.as_bytes().len());
        ensure!(self.bytes <= MAX_BYTES, "a value is over the limit of {} MiB", MAX_BYTES >> 20);
        ensure!(depth <= MAX_DEPTH, "a table holds itself, or nests over {MAX_DEPTH} deep");
        Ok(match value {
            mlua::Value::Nil => Value::Null,
            mlua::Value::Boolean(it) => (*it).into(),
            mlua::Value::Integer(it) => (*it).into(),
            mlua::Value::Number(it) => (*it).into(),
            mlua::Value::String(it) => it.to_string_lossy().into(),
            mlua::Value::Table(table) => self.table(table, depth + 1)?,
            other => bail!("a {} cannot be passed to kit", other.type_name()),
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<Value> {
        let mut pairs = Vec::new();
        for pair in table.pairs::<mlua::Value, mlua::Value>() {
            let (key, value) = pair?;
            pairs.push((self.value(&key, depth)?, self.value(&value, depth)?));
        }
        let was_list = || {
            let lua = table.weak_lua().upgrade();
            table.metatable().is_some_and(|it| it == lua.array_metatable())
        };
        if pairs.iter().all(|(key, _)| key.is_i64()) && (!pairs.is_empty() || was_list()) {
            pairs.sort_by_key(|(key, _)| key.as_i64());
            return Ok(pairs.into_iter().map(|(_, item)| item).collect());
        }
        let mut fields = Map::new();
        for (key, value) in pairs {
            let key = key.as_str().context("a table must be a list, or have only string keys")?;
            fields.insert(key.into(), value);
        }
        // Lua's order differs from run to run, and a tool's schema must not.
        fields.sort_keys();
        Ok(fields.into())
    }
}
