//! Reads values as people write them, guided by the type that is wanted.
//!
//! Variables and substitutions yield only text, so text passes for a number, a boolean or a list.
//! Names match whatever their case, hyphens and underscores.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Value;

use crate::base::text;

/// What is wrong, and the keys that lead to it.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Problem {
    pub keys: Vec<String>,
    pub cause: String,
}

impl Problem {
    pub fn new(keys: &[&str], cause: impl fmt::Display) -> Self {
        Self { keys: keys.iter().map(|key| key.to_string()).collect(), cause: cause.to_string() }
    }

    /// The same problem, as seen from further out.
    pub fn under(self, keys: &[&str]) -> Self {
        let mut outer = Self::new(keys, self.cause);
        outer.keys.extend(self.keys);
        outer
    }

    /// Describes the first few, so that a file of some other kind does not flood the screen.
    pub fn summarize(problems: &[Self], describe: impl Fn(&Self) -> String) -> Vec<String> {
        const SHOWN: usize = 20;
        let rest = problems.len().saturating_sub(SHOWN);
        let more = (rest > 0).then(|| describe(&Self::new(&[], format_args!("and {rest} more"))));
        problems.iter().take(SHOWN).map(&describe).chain(more).collect()
    }

    /// Suggests the nearest of the `known` names.
    pub fn unknown(keys: &[&str], noun: &str, name: &str, known: &[&str]) -> Self {
        match text::nearest(name, known.iter().copied()) {
            Some(nearest) => Self::new(keys, format!("unknown {noun}; did you mean `{nearest}`?")),
            None => Self::new(keys, format!("unknown {noun}")),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.keys.is_empty() {
            write!(f, "{}: ", self.keys.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(&[], cause)
    }
}

/// Whether two names differ only in case, hyphens and underscores.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The value as a `T`, with a problem for each key that `T` does not know.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<(T, Vec<Problem>), Problem> {
    let unknown = RefCell::default();
    let decoded = T::deserialize(Lenient { value, keys: Vec::new(), unknown: &unknown })?;
    Ok((decoded, unknown.into_inner()))
}

struct Lenient<'a> {
    value: &'a Value,
    keys: Vec<String>,
    unknown: &'a RefCell<Vec<Problem>>,
}

impl<'a> Lenient<'a> {
    fn child(&self, key: impl ToString, value: &'a Value) -> Self {
        let keys = self.keys.iter().cloned().chain([key.to_string()]).collect();
        Self { value, keys, unknown: self.unknown }
    }

    fn locate(&self, mut problem: Problem) -> Problem {
        if problem.keys.is_empty() {
            problem.keys.clone_from(&self.keys);
        }
        problem
    }

    /// The value stays out of the message, since it may be a key.
    fn expected(&self, what: &str) -> Problem {
        self.locate(Problem::custom(format_args!("expected {what}")))
    }

    fn text(&self, what: &str) -> Result<String, Problem> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.expected(what)),
        }
    }

    fn parsed<T>(&self, what: &str, parse: fn(&str) -> Option<T>) -> Result<T, Problem> {
        parse(self.text(what)?.trim()).ok_or_else(|| self.expected(what))
    }

    fn entries(&self) -> Result<Vec<(&'a str, Self)>, Problem> {
        let entry = |(key, value): (&'a String, _)| (key.as_str(), self.child(key, value));
        match self.value {
            Value::Object(entries) => Ok(entries.iter().map(entry).collect()),
            Value::Null => Ok(Vec::new()),
            _ => Err(self.expected("keys with values, such as `key: value`")),
        }
    }

    /// The entries under the names that the type knows them by. A key with no value is unset.
    fn fields(&self, known: &'static [&'static str]) -> Result<Vec<(&'a str, Self)>, Problem> {
        let mut fields = Vec::new();
        for (key, child) in self.entries()? {
            match known.iter().find(|field| same_name(field, key)) {
                Some(field) if !is_unset(child.value) => fields.push((*field, child)),
                None if key != "$schema" => {
                    let problem = child.locate(Problem::unknown(&[], "key", key, known));
                    self.unknown.borrow_mut().push(problem);
                }
                _ => {}
            }
        }
        Ok(fields)
    }
}

pub(super) fn is_unset(value: &Value) -> bool {
    value.is_null() || value == ""
}

impl<'de> IntoDeserializer<'de, Problem> for Lenient<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Lenient<'de> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.value.deserialize_any(visitor).map_err(|error| self.locate(Problem::custom(error)))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.parsed("true or false", |text| {
            match text.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(true),
                "false" | "no" | "off" | "0" => Some(false),
                _ => None,
            }
        })?)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u16(self.parsed("a whole number up to 65535", |text| text.parse().ok())?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let parse = |text: &str| text.strip_suffix(".0").unwrap_or(text).parse().ok();
        visitor.visit_u64(self.parsed("a whole number, 0 or more", parse)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let parse = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        visitor.visit_f64(self.parsed("a number, such as 0.5", parse)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_string(self.text("text")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if is_unset(self.value) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match self.value {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            lone => std::slice::from_ref(lone),
        };
        let items = items.iter().enumerate().map(|(index, item)| self.child(index, item));
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(MapDeserializer::new(self.entries()?.into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let fields = MapDeserializer::new(self.fields(known)?.into_iter());
        visitor.visit_map(fields).map_err(|problem| self.locate(problem))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let written = self.value.as_str().unwrap_or_default().trim();
        match variants.iter().find(|variant| same_name(variant, written)) {
            Some(variant) => visitor.visit_enum((*variant).into_deserializer()),
            None => Err(self.expected(&format!("one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u32 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}
