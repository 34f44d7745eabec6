mod hooks;
mod placeholders;
mod prompts;
mod skills;
