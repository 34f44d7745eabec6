//! An agent in the middle of a check, with the model that it talks to.

use std::ops::{Deref, DerefMut};

use anyhow::{Result, ensure};

use super::{Script, Skip};
use crate::{Agent, Driver};

pub(super) struct Probe {
    /// First, so that the agent ends before its folders go.
    driver: Driver,
    pub script: Script,
}

impl Probe {
    pub fn start(agent: &Agent) -> Result<Self> {
        let script = Script::start(agent)?;
        Ok(Self { driver: Driver::start(&script.stage)?, script })
    }

    /// Skips the test unless the agent has the capability at this JSON pointer.
    pub fn needs(&self, pointer: &str) -> Result<()> {
        let found = self.capabilities.pointer(pointer);
        let is_offered = found.is_some_and(|value| value.is_object() || *value == true);
        ensure!(is_offered, Skip(format!("the agent does not offer {pointer}")));
        Ok(())
    }

    pub fn wait_for_stall(&mut self) -> Result<()> {
        let Self { driver, script } = self;
        driver.wait_for("a request to the model", |_| script.has_stalled().then_some(()))
    }
}

impl Deref for Probe {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.driver
    }
}

impl DerefMut for Probe {
    fn deref_mut(&mut self) -> &mut Driver {
        &mut self.driver
    }
}
