//! Reading what a server sent, in which any field may be missing or of another type.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// A field that comes with every delta, and is borrowed from the event.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// Empty if it is no string.
    pub fn text(self) -> Cow<'a, str> {
        let json = self.0.map_or("", RawValue::get);
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inside) if inside.contains('\\') => {
                serde_json::from_str::<String>(json).unwrap_or_default().into()
            }
            inside => inside.unwrap_or_default().into(),
        }
    }

    /// None if it is no array.
    pub fn items(self) -> Vec<Value> {
        let json = self.0.map(RawValue::get).filter(|json| json.starts_with('['));
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// Empty if it is no string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// None if it is no array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Streamed counts are running totals, and an event may leave any of them out.
pub fn update(count: &mut u64, value: &Value) {
    *count = value.as_u64().unwrap_or(*count);
}
