"""Private. Controls and generations. Standard library and relative imports only."""
