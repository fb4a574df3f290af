"""Private. The wing's tools, and the ways to reach them. Only `sdk` imports the MCP SDK."""
