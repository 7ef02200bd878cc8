-- What a user does in Neovim. Prints what the editor showed, as JSON, for test_neovim.py.
dofile(arg[1])
local seen = {}

local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 20), "gave up waiting for " .. what)
end

local function diagnostic(code)
  return vim.iter(vim.diagnostic.get(0)):find(function(found) return found.code == code end)
end

local function open(path)
  vim.cmd.edit(path)
  wait_for("the server", function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
end

local function retype(text)
  vim.api.nvim_buf_set_lines(0, 1, 2, true, { text })
  vim.api.nvim_win_set_cursor(0, { 2, 0 })
  wait_for("drift", function() return diagnostic("drift") ~= nil end)
end

local function act(title)
  vim.lsp.buf.code_action({ apply = true, filter = function(x) return x.title == title or x.title:match("^" .. title) end })
end

local function wait_until_clean()
  wait_for("the drift to clear", function() return #vim.diagnostic.get(0) == 0 end)
end

open("harness/system.txt")
retype("Be brief, né 😀.")
seen.drift = { line = diagnostic("drift").lnum + 1, end_column = diagnostic("drift").end_col }
act("Restore the locked text")
wait_until_clean()
seen.restored = vim.fn.getline(2)

-- A save that trims lines, as many set-ups have it.
vim.api.nvim_create_autocmd("BufWritePre", { command = [[%s/\s\+$//e]] })
seen.messages = {}
vim.lsp.handlers["window/showMessage"] = function(_, shown)
  table.insert(seen.messages, shown.message)
end
local function relock()
  local count = #seen.messages
  vim.api.nvim_win_set_cursor(0, { 2, 0 })
  act("Re-lock harness/system.txt")
  wait_for("the answer", function() return #seen.messages > count end)
  wait_until_clean()
end

retype("Be terse.  ")
relock()
vim.cmd("silent write")
wait_for("the trimmed line's drift", function() return diagnostic("drift") ~= nil end)
relock()

open("mask.diff")
act("Grade this patch against the hidden oracle")
wait_for("the verdict", function() return diagnostic("OVERFIT") ~= nil end)
seen.verdict = diagnostic("OVERFIT").message

act("Why it failed")
wait_for("the details", function() return vim.bo.filetype == "markdown" end)
seen.details = table.concat(vim.fn.getline(1, "$"), "\n")

open("evallock.toml")
vim.ui.select = function(choices, _, choose) choose(choices[1]) end
vim.cmd("Evallock run repeats=2")
wait_for("the run", function() return seen.messages[#seen.messages]:find("^run") end)
seen.run = seen.messages[#seen.messages]
act("Open a sample…")
wait_for("the sample", function() return vim.bo.filetype == "diff" end)
seen.sample = table.concat(vim.fn.getline(1, "$"), "\n")

open(arg[2] .. "/golden/leap.json")
vim.cmd("Evallock add repository=../calc commit=fix " .. arg[3])
wait_for("the new task", function() return diagnostic("raw-task") ~= nil end)
vim.api.nvim_buf_set_lines(0, 0, -1, true, { "Mend it." })
wait_for("an unfair task", function() return diagnostic("unfair") ~= nil end)
act("Add what the tests")
wait_until_clean()
seen.task = table.concat(vim.fn.getline(1, "$"), "\n")

vim.cmd("Evallock strengthen case=leap")
wait_for("the new checks", function() return diagnostic("new-check") ~= nil end)
seen.marked_line = vim.fn.line(".")
act("Accept %d+ new checks")
wait_for("the accepted checks", function() return diagnostic("drift") ~= nil end)

open("harness/prompt.tmpl")
retype("{{ sources }}")

io.stdout:write(vim.json.encode(seen))
