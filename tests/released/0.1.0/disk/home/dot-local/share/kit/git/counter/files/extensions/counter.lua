local function count()
  kit.state.set("count", (kit.state.get("count") or 0) + 1)
  return "Counted to " .. kit.state.get("count")
end

kit.command({ name = "count", description = "Count", run = count })
kit.tool({ name = "count", description = "Count", parameters = { type = "object" }, run = count })
