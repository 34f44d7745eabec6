system-prompt: You work in a trusted project.
