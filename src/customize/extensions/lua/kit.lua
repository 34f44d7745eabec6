-- The `kit` table that every extension has. kit runs this file, and the Lua language server reads
-- its annotations.

local host = ...

---@alias kit.EventName
---| "SessionStart"
---| "UserPromptSubmit"
---| "PreToolUse"
---| "PostToolUse"
---| "Stop"
---| "SubagentStop"
---| "Notification"
---| "PreCompact"
---| "SessionEnd"

---@class kit.Event
---@field hook_event_name kit.EventName
---@field session_id string
---@field cwd string
---@field transcript_path? string
---@field permission_mode "plan"|"default"|"acceptEdits"|"auto"
---@field source "startup"|"resume" For SessionStart.
---@field prompt string For UserPromptSubmit.
---@field tool_name string For PreToolUse and PostToolUse.
---@field tool_use_id string For PreToolUse and PostToolUse.
---@field tool_input table<string, any> For PreToolUse and PostToolUse.
---@field tool_response { success: boolean, output: string } For PostToolUse.
---@field last_assistant_message string For Stop and SubagentStop.
---@field stop_hook_active boolean For Stop and SubagentStop: a listener has kept this turn going.
---@field agent_type string For SubagentStop.
---@field message string For Notification.
---@field trigger "manual"|"auto" For PreCompact.
---@field custom_instructions string For PreCompact.

---@class (exact) kit.Answer
---@field decision? "block"|"ask"|"allow"
---@field reason? string Why it blocks.
---@field updatedInput? table<string, any> The call's new arguments.
---@field updatedPrompt? string
---@field updatedOutput? string
---@field additionalContext? string For the model.
---@field systemMessage? string For the user.
---@field continue? boolean False ends the turn.
---@field stopReason? string

---@alias kit.Listener fun(event: kit.Event): kit.Answer?

---@class (exact) kit.Tool
---@field name string
---@field description string
---@field parameters? table The JSON Schema of an object.
---@field run fun(arguments: table<string, any>): any A table reaches the model as JSON.

---@class (exact) kit.Command
---@field name string Without the slash.
---@field description string
---@field hint? string What may follow the name.
---@field run fun(arguments: string): string? Returns Markdown for the user.

---@class kit.Result
---@field ok boolean False if it failed, or was not allowed to run.
---@field output string

---@class kit
---@diagnostic disable-next-line: lowercase-global
kit = { state = {}, json = {} }

local handlers = {
  [0] = function()
    host.main()
  end,
}

-- An error names the line that called `kit`. Lua forgets that line in a tail call, so callers put
-- this one in parentheses.
---@return any
local function check(worked, value)
  if not worked then
    error(value, 3)
  end
  return value
end

local function handler(run)
  if type(run) ~= "function" then
    error("a function to run is missing", 3)
  end
  handlers[#handlers + 1] = run
  return #handlers
end

local function serve(service)
  return host.request({ service = service })
end

---Listens to an event. The matcher is a hook's, such as `"edit|write"`.
---@param event kit.EventName
---@param matcher string
---@param listener kit.Listener
---@overload fun(event: kit.EventName, listener: kit.Listener)
function kit.on(event, matcher, listener)
  local offer = { event = event, matcher = listener and matcher or "" }
  offer.handler = handler(listener or matcher)
  check(host.request({ offer = { listener = offer } }))
end

---Gives the model a tool. An error in `run` is the call's result.
---@param tool kit.Tool
function kit.tool(tool)
  local offer = { name = tool.name, description = tool.description, parameters = tool.parameters }
  offer.handler = handler(tool.run)
  check(host.request({ offer = { tool = offer } }))
end

---Adds a slash command.
---@param command kit.Command
function kit.command(command)
  local offer = { name = command.name, description = command.description, hint = command.hint }
  offer.handler = handler(command.run)
  check(host.request({ offer = { command = offer } }))
end

---Has a key, such as `"alt+n"`, send a slash command.
---@param key string
---@param command string
---@param description? string
function kit.shortcut(key, command, description)
  local offer = { key = key, command = command, description = description or command }
  check(host.request({ offer = { shortcut = offer } }))
end

---Sets this extension's text in the status line, or clears it.
---@param text? string
function kit.status(text)
  check(host.request({ status = text or "" }))
end

---Sets this extension's lines above the composer, or clears them.
---@param lines? string[]
function kit.widget(lines)
  check(host.request({ widget = table.concat(lines or {}, "\n") }))
end

---Tells the user something.
---@param text string
function kit.notify(text)
  check(serve({ notify = { text = text } }))
end

---Tells the model something, at its next step.
---@param text string
function kit.context(text)
  check(serve({ context = { text = text } }))
end

---Sends a message as the user. It joins the running turn; from a command, it starts one.
---@param text string
function kit.send(text)
  check(serve({ send = { text = text } }))
end

---Runs a bash command, under the same rules and sandbox as the model's.
---@param command string
---@param timeout? number Seconds; the default is 120.
---@return kit.Result
function kit.run(command, timeout)
  return (check(serve({ run = { command = command, timeout = timeout } })))
end

---Hands a task to a subagent, and waits for its report.
---@param task string
---@param agent? string The default is `general`.
---@return kit.Result
function kit.subagent(task, agent)
  return (check(serve({ subagent = { task = task, agent = agent } })))
end

---Has the user pick one of up to nine options.
---@param question string
---@param options string[]
---@return string? choice Nil if there is no answer, or nobody to ask.
function kit.select(question, options)
  return (check(serve({ select = { question = question, options = options } })))
end

---@param question string
---@return boolean agreed False if there is nobody to ask.
function kit.confirm(question)
  return check(serve({ select = { question = question, options = { "Yes" } } })) ~= nil
end

---Has the user type an answer.
---@param question string
---@return string? answer Nil if there is none, or the client cannot show a form.
function kit.input(question)
  return (check(serve({ input = { question = question } })))
end

---Reads what `kit.state.set` stored in this session.
---@param key string
---@return any
function kit.state.get(key)
  return (check(serve({ get = { key = key } })))
end

---Stores a value in the session, where it outlasts a reload and a restart.
---@param key string
---@param value any
function kit.state.set(key, value)
  check(serve({ set = { key = key, value = value } }))
end

---@param value any
---@return string
function kit.json.encode(value)
  return (check(host.encode(value)))
end

---@param text string
---@return any
function kit.json.decode(text)
  return (check(host.decode(text)))
end

---Makes one shell word of any text.
---@param text string
---@return string
function kit.quote(text)
  if text:find("^[%w_./:@+,-]+$") then
    return text
  end
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

local function use_run()
  error("start programs with kit.run", 2)
end
rawset(os, "execute", use_run)
rawset(io, "popen", use_run)
rawset(package, "path", host.folder .. "/?.lua;" .. host.folder .. "/?/init.lua")
rawset(_ENV, "print", function(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = tostring(words[index])
  end
  kit.notify(table.concat(words, " "))
end)

return function(id, input)
  return pcall(handlers[id], input)
end
