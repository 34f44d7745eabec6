//! A built-in tool is the type of its arguments: that one definition gives the schema, the other
//! spellings that are forgiven, and the canonical form that hooks see.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Call, Context, Tool, canonical, parse, spec};
use crate::model::ToolSpec;

/// A doc comment on the type or on a field is sent to the model with every request.
pub trait BuiltIn: Serialize + DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const IS_PARALLEL: bool = false;

    /// Mends a common mistake that an alias cannot express.
    fn reshape(arguments: Value) -> Value {
        arguments
    }

    fn call(self, context: &Context) -> Result<Box<dyn Call>>;

    fn tool() -> Arc<dyn Tool> {
        Arc::new(Typed::<Self>(PhantomData))
    }
}

struct Typed<T>(PhantomData<fn() -> T>);

impl<T: BuiltIn> Tool for Typed<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn spec(&self) -> ToolSpec {
        spec::<T>(T::NAME, T::DESCRIPTION)
    }

    fn is_parallel(&self) -> bool {
        T::IS_PARALLEL
    }

    fn normalize(&self, arguments: Value) -> Value {
        canonical::<T>(T::reshape(arguments))
    }

    fn call(&self, arguments: Value, context: &Context) -> Result<Box<dyn Call>> {
        parse::<T>(T::reshape(arguments))?.call(context)
    }
}
