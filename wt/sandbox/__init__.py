"""Private. Enforces a Policy. A backend is a package here with `run(policy, command, session) -> int`."""
