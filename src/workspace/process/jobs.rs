//! The commands that run on in the background.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::Command;
use crate::base::text;

const MAX_RUNNING: usize = 32;

pub struct Jobs {
    /// A job's id is its position here, counting from 1.
    all: Mutex<Vec<Arc<Command>>>,
    /// Takes a sentence for the model.
    pub(super) notify: Arc<dyn Fn(String) + Send + Sync>,
}

impl Jobs {
    pub(super) fn new(notify: Arc<dyn Fn(String) + Send + Sync>) -> Self {
        Self { all: Mutex::default(), notify }
    }

    pub fn running(&self) -> usize {
        self.all.lock().iter().filter(|job| !job.is_finished()).count()
    }

    pub fn ensure_room(&self) -> Result<()> {
        let running = self.running();
        ensure!(running < MAX_RUNNING, "{running} jobs are running, the limit. Stop one first.");
        Ok(())
    }

    /// Returns the job's id. The model is told when the job ends, unless it was stopped.
    pub fn add(&self, command: Command) -> usize {
        let (finished, job) = (command.finished(), Arc::new(command));
        let (watched, notify) = (Arc::downgrade(&job), self.notify.clone());
        let mut all = self.all.lock();
        all.push(job);
        let id = all.len();
        tracing::debug!(id, "command continues as a job");
        tokio::spawn(async move {
            finished.await;
            let Some(job) = watched.upgrade() else { return };
            tracing::debug!(id, elapsed = ?job.age(), "job {}", Self::state(&job));
            if !job.was_stopped() {
                notify(format!("{}. The job tool gives its output.", Self::status(id, &job)));
            }
        });
        id
    }

    pub fn get(&self, id: usize) -> Result<Arc<Command>> {
        let job = id.checked_sub(1).and_then(|index| self.all.lock().get(index).cloned());
        job.with_context(|| format!("There is no job {id}.\n{}", self.describe()))
    }

    pub fn status(id: usize, job: &Command) -> String {
        let command = text::code_span(&text::one_line(job.text(), 80));
        format!("Job {id} ({command}) {}", Self::state(job))
    }

    fn state(job: &Command) -> String {
        match job.exit_reason().filter(|_| job.is_finished()) {
            None => "is running".into(),
            Some(_) if job.was_stopped() => "was stopped".into(),
            // The shell's exit code says nothing of what it left running.
            Some(_) if job.outlived_its_shell() => "has ended".into(),
            Some(reason) => reason.to_string(),
        }
    }

    /// All the jobs, as Markdown.
    pub fn describe(&self) -> String {
        let all = self.all.lock();
        if all.is_empty() {
            return "No background jobs.".into();
        }
        all.iter().zip(1..).map(|(job, id)| format!("- {}\n", Self::status(id, job))).collect()
    }
}
