-- kit as the chat agent of CodeCompanion. Open it with :CodeCompanionChat.
require("codecompanion").setup({
  adapters = {
    acp = {
      -- The opencode adapter is plain ACP, and leaves signing in to the agent.
      kit = function()
        return require("codecompanion.adapters").extend("opencode", {
          name = "kit",
          formatted_name = "kit",
          commands = { default = { "kit", "acp" } },
        })
      end,
    },
  },
  interactions = { chat = { adapter = "kit" } },
})
