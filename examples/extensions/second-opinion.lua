-- Has a subagent with a fresh context review your changes, and offers to fix what it finds.

local diffs = {
  ["Uncommitted changes"] = "git diff HEAD",
  ["The last commit"] = "git show HEAD",
}

kit.command({
  name = "second-opinion",
  description = "Have a subagent review your changes",
  run = function()
    local choice = kit.select("Review what?", { "Uncommitted changes", "The last commit" })
    if not choice then
      return "Nothing was reviewed."
    end
    local diff = kit.run(diffs[choice])
    if not diff.ok or diff.output == "" then
      return "There is nothing to review. " .. diff.output
    end
    local task = "Review this change. Report only defects, each with its file and line.\n\n"
    local review = kit.subagent(task .. diff.output, "explore")
    if review.ok and kit.confirm("Fix what the review found?") then
      kit.send("Fix what this review found:\n\n" .. review.output)
      return
    end
    return review.output
  end,
})
