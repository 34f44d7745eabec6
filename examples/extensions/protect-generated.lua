-- Keeps the model's edits out of lock files, and of files that say they are generated.

local lock_files = { "%.lock$", "%-lock%.json$", "%-lock%.yaml$", "/go%.sum$" }

local function says_generated(path)
  local file <close> = io.open(path)
  local start = file and file:read(500) or ""
  return start:find("DO NOT EDIT", 1, true) or start:find("@generated", 1, true)
end

kit.on("PreToolUse", "edit|write", function(event)
  local path = event.tool_input.file_path
  if type(path) ~= "string" then
    return
  end
  for _, pattern in ipairs(lock_files) do
    if path:find(pattern) then
      return { decision = "block", reason = "This is a lock file. Use the package manager." }
    end
  end
  if says_generated(path) then
    return { decision = "block", reason = "This file is generated. Change its source instead." }
  end
end)
