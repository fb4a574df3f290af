"""Private. The daemon that starts sessions and serves the tools."""
