mod hooks;
mod prompts;
mod skills;
