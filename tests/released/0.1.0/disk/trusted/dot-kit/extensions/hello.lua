kit.command({ name = "hello", description = "Greet", run = function() return "Hello from the project" end })
