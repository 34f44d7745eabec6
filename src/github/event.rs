//! The comment that started the workflow.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::runner_variable;
use crate::base::{Environment, files, text};

const TRIGGER: &str = "/kit";
const MAX_EVENT: u64 = 32 << 20;

pub struct Request {
    /// `owner/name`
    pub repository: String,
    pub default_branch: String,
    /// Of the issue or pull request.
    pub number: u64,
    pub is_pull_request: bool,
    pub comment_id: u64,
    pub url: String,
    pub author: String,
    /// What follows `/kit`.
    pub instruction: String,
    pub subject: Post,
    /// The comment, if it was made on a line of a diff.
    pub on_diff: Option<Post>,
}

/// What people write on GitHub: an issue, a pull request, a comment or a review.
#[derive(Clone, Deserialize)]
pub struct Post {
    pub id: u64,
    /// `None` once the account is deleted.
    pub user: Option<User>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub html_url: String,
    #[serde(alias = "submitted_at")]
    pub created_at: Option<String>,
    pub state: Option<String>,
    pub path: Option<String>,
    pub diff_hunk: Option<String>,
    in_reply_to_id: Option<u64>,
    number: Option<u64>,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(default, rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Payload {
    action: String,
    comment: Post,
    #[serde(alias = "pull_request")]
    issue: Post,
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    default_branch: String,
}

impl Request {
    /// `None` unless the event is a person's new comment that starts with `/kit`.
    pub fn of_event(env: &Environment) -> Result<Option<Self>> {
        let is_on_diff = match runner_variable(env, "GITHUB_EVENT_NAME")? {
            "issue_comment" => false,
            "pull_request_review_comment" => true,
            _ => return Ok(None),
        };
        let path = runner_variable(env, "GITHUB_EVENT_PATH")?;
        let unreadable = || format!("cannot read the event in {path}");
        let bytes = files::read_up_to(Path::new(path), MAX_EVENT)?.with_context(unreadable)?;
        let Payload { action, comment, issue, repository } =
            serde_json::from_str(&text::mend_surrogates(&files::decode(&bytes)))
                .with_context(unreadable)?;

        let author = comment.user.as_ref().filter(|user| user.kind != "Bot" && action == "created");
        let Some((author, instruction)) =
            author.zip(comment.body.as_deref().and_then(after_trigger))
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            repository: repository.full_name,
            default_branch: repository.default_branch,
            number: issue.number.with_context(unreadable)?,
            is_pull_request: is_on_diff || issue.pull_request.is_some(),
            comment_id: comment.id,
            url: comment.html_url.clone(),
            author: author.login.clone(),
            instruction: instruction.into(),
            subject: issue,
            on_diff: is_on_diff.then(|| comment.clone()),
        }))
    }

    /// For the commit and the pull request.
    pub fn title(&self) -> String {
        let subject = self.subject.title.as_deref().unwrap_or_default();
        text::one_line(&format!("kit: {}", self.instruction.lines().next().unwrap_or(subject)), 72)
    }

    pub fn reactions(&self) -> Vec<String> {
        let kind = if self.on_diff.is_some() { "pulls" } else { "issues" };
        [kind, "comments", &self.comment_id.to_string(), "reactions"].map(String::from).into()
    }

    pub fn replies(&self) -> Vec<String> {
        let Some(comment) = &self.on_diff else { return self.path("issues", &["comments"]) };
        // Only the first comment of a conversation takes replies.
        let first = comment.in_reply_to_id.unwrap_or(comment.id);
        self.path("pulls", &["comments", &first.to_string(), "replies"])
    }

    /// `issues/N/…` or `pulls/N/…`
    pub fn path(&self, kind: &str, rest: &[&str]) -> Vec<String> {
        [kind, &self.number.to_string()].iter().chain(rest).map(|it| it.to_string()).collect()
    }
}

fn after_trigger(body: &str) -> Option<&str> {
    let body = body.trim();
    let (first, rest) = body.split_once(char::is_whitespace).unwrap_or((body, ""));
    first.eq_ignore_ascii_case(TRIGGER).then(|| rest.trim_start())
}
