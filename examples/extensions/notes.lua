-- Notes that you and the model pin above the composer. They are stored with the session.

local function notes()
  return kit.state.get("notes") or {}
end

local function keep(list)
  kit.state.set("notes", #list > 0 and list or nil)
  kit.widget(list)
  kit.status(#list > 0 and "notes: " .. #list or nil)
end

local function pin(note)
  local list = notes()
  table.insert(list, note)
  keep(list)
end

kit.tool({
  name = "pin_note",
  description = "Pin a one-line note where the user will see it, such as a follow-up for later.",
  parameters = { properties = { note = { type = "string" } }, required = { "note" } },
  run = function(arguments)
    pin(tostring(arguments.note))
    return "Pinned."
  end,
})

kit.command({
  name = "note",
  description = "Pin a note, or clear them all",
  hint = "text | clear",
  run = function(text)
    if text == "clear" then
      keep({})
      return "Cleared the notes."
    end
    local note = text ~= "" and text or kit.input("What should the note say?")
    if note then
      pin(note)
      kit.context("The user pinned a note: " .. note)
    end
    return #notes() > 0 and "- " .. table.concat(notes(), "\n- ") or "There are no notes."
  end,
})

kit.shortcut("alt+n", "/note", "Pin a note")

-- A resumed session shows its notes again.
keep(notes())
