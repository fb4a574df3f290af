"""Private. Probes and reports."""
