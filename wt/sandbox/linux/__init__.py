"""Private. The namespace backend."""
