std = "lua54"
max_line_length = 100
read_globals = { "kit" }
files["src/customize/extensions/lua/kit.lua"] = { globals = { "kit" } }
