//! What the running turn has used and been refused, its subagents included.

use parking_lot::Mutex;

use crate::model::Usage;

#[derive(Default)]
pub struct TurnTotals {
    pub usage: Usage,
    /// The titles of the calls that were refused for want of the user's approval.
    pub needed_approval: Vec<String>,
}

#[derive(Default)]
pub struct Totals(Mutex<TurnTotals>);

impl Totals {
    pub fn add(&self, usage: Usage) {
        self.0.lock().usage += usage;
    }

    pub fn add_needed_approval(&self, title: String) {
        self.0.lock().needed_approval.push(title);
    }

    /// Returns the totals of the turn that has ended, and counts from zero again.
    pub fn take(&self) -> TurnTotals {
        std::mem::take(&mut self.0.lock())
    }
}

#[derive(Clone, Copy)]
pub struct TokenBudget<'a> {
    /// Zero is no limit.
    pub limit: u64,
    pub totals: &'a Totals,
}

impl TokenBudget<'_> {
    pub fn is_spent(self) -> bool {
        (1..=self.totals.0.lock().usage.total()).contains(&self.limit)
    }
}
