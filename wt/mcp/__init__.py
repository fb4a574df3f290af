"""Private. The wing's tools, and the ways to reach them. Only `stdio` imports the MCP SDK."""
