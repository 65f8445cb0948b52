"""The commands. Each parses its flags, calls one engine function and shows the result."""
