-- Formats and lints each file that the model changes, and hands the linter's complaints back.

local steps_by_suffix = {
  go = { "gofmt -w" },
  js = { "prettier --write", "eslint" },
  lua = { "stylua", "selene" },
  py = { "ruff format --quiet", "ruff check --quiet" },
  rs = { "rustfmt --edition 2024" },
  sh = { "shfmt -w", "shellcheck" },
  ts = { "prettier --write", "eslint" },
}

local function is_installed(program)
  for folder in (os.getenv("PATH") or ""):gmatch("[^:]+") do
    local file <close> = io.open(folder .. "/" .. program)
    if file then
      return true
    end
  end
  return false
end

kit.on("PostToolUse", "edit|write", function(event)
  if not event.tool_response.success then
    return
  end
  local path = event.tool_input.file_path
  for _, step in ipairs(steps_by_suffix[path:match("%.(%w+)$")] or {}) do
    if is_installed(step:match("%S+")) then
      local result = kit.run(step .. " " .. kit.quote(path), 60)
      if not result.ok then
        return { decision = "block", reason = ("`%s` failed:\n%s"):format(step, result.output) }
      end
    end
  end
end)
