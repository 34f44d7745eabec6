-- Runs the tests when the model has changed files and wants to stop. If they fail, it works on.

local MAX_ATTEMPTS = 3
local suites = {
  { marker = "Cargo.toml", command = "cargo test --quiet" },
  { marker = "go.mod", command = "go test ./..." },
  { marker = "package.json", command = "npm test" },
  { marker = "pyproject.toml", command = "pytest --quiet" },
}

local has_changes, attempts = false, 0

local function test_command()
  for _, suite in ipairs(suites) do
    local file <close> = io.open(suite.marker)
    if file then
      return suite.command
    end
  end
end

kit.on("UserPromptSubmit", function()
  attempts = 0
end)

kit.on("PostToolUse", "edit|write", function(event)
  has_changes = has_changes or event.tool_response.success
end)

kit.on("Stop", function()
  local command = has_changes and attempts < MAX_ATTEMPTS and test_command()
  if not command then
    return
  end
  has_changes, attempts = false, attempts + 1
  local result = kit.run(command, 600)
  kit.status(result.ok and "tests pass" or "tests fail")
  if not result.ok then
    return { decision = "block", reason = ("`%s` failed:\n%s"):format(command, result.output) }
  end
end)
