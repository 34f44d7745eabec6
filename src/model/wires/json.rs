//! JSON that borrows its text, so that a request is written without copying the history first.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::model::Media;

pub enum Json<'a> {
    /// Left out of the object that holds it: providers reject `null`.
    Absent,
    Text(Cow<'a, str>),
    Value(Cow<'a, Value>),
    DataUrl(&'a Media),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        Json::Object(vec![$(($key, Json::from($value))),*])
    };
}

impl Json<'_> {
    /// Absent in place of an empty text, array or object.
    pub fn unless_empty(self) -> Self {
        let is_empty = match &self {
            Json::Text(text) => text.is_empty(),
            Json::Array(items) => items.is_empty(),
            Json::Object(fields) => fields.iter().all(|(_, value)| matches!(value, Json::Absent)),
            _ => false,
        };
        if is_empty { Json::Absent } else { self }
    }
}

/// An array, or nothing if there are no items.
pub fn list<'a, T: Into<Json<'a>>>(items: impl IntoIterator<Item = T>) -> Json<'a> {
    Json::Array(items.into_iter().map(Into::into).collect()).unless_empty()
}

/// Joins texts, and copies none if there is only one.
pub fn join<'a>(texts: impl IntoIterator<Item = &'a str>, separator: &str) -> Cow<'a, str> {
    match *texts.into_iter().collect::<Vec<_>>() {
        [only] => only.into(),
        ref several => several.join(separator).into(),
    }
}

/// A string field of something received; empty if it is missing or no string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of something received; none if it is missing or no array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Streamed counts are running totals, and an event may leave any of them out.
pub fn update(count: &mut u64, value: &Value) {
    *count = value.as_u64().unwrap_or(*count);
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_present = |json: &Json| !matches!(json, Json::Absent);
        match self {
            Json::Absent => serializer.serialize_none(),
            Json::Text(text) => serializer.serialize_str(text),
            Json::Value(value) => value.serialize(serializer),
            Json::DataUrl(Media { mime, data, .. }) => {
                serializer.collect_str(&format_args!("data:{mime};base64,{data}"))
            }
            Json::Array(items) => serializer.collect_seq(items.iter().filter(|i| is_present(i))),
            Json::Object(fields) => {
                let fields = fields.iter().filter(|(_, value)| is_present(value));
                serializer.collect_map(fields.map(|(key, value)| (key, value)))
            }
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr,)*) => {$(
        impl<'a> From<$from> for Json<'a> {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    &'a str => |text| Json::Text(Cow::Borrowed(text)),
    &'a String => |text| Json::Text(Cow::from(text)),
    String => |text| Json::Text(Cow::Owned(text)),
    Cow<'a, str> => Json::Text,
    &'a Value => |value| Json::Value(Cow::Borrowed(value)),
    bool => scalar,
    u64 => scalar,
    f64 => scalar,
    Vec<Json<'a>> => Json::Array,
}

fn scalar<'a>(value: impl Into<Value>) -> Json<'a> {
    Json::Value(Cow::Owned(value.into()))
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Json::Absent, Into::into)
    }
}
