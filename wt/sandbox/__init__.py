"""Private. Enforces a Policy, on one of the backends below."""
