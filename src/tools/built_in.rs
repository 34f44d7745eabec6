//! A built-in tool is the type of its arguments: that one definition gives the schema, the other
//! spellings that are forgiven, and the canonical form that hooks see.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Call, Context, Output, Tool, canonical, parse, spec};
use crate::journal::Card;
use crate::model::ToolSpec;
use crate::policy::Access;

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

/// A call with no preview. `run` is called once the gate has allowed `access`.
pub fn plain_call<Running: Future<Output = Result<Output>> + Send + 'static>(
    card: Card,
    access: Access,
    run: impl FnOnce(Context) -> Running + Send + 'static,
) -> Box<dyn Call> {
    Box::new(PlainCall { card, access, run: Box::new(|context| Box::pin(run(context))) })
}

struct PlainCall {
    card: Card,
    access: Access,
    run: Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<Output>> + Send>,
}

#[async_trait]
impl Call for PlainCall {
    fn card(&self) -> Card {
        self.card.clone()
    }

    fn accesses(&self) -> Vec<Access> {
        vec![self.access.clone()]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        (self.run)(context.clone()).await
    }
}
