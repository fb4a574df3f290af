"""Private. Turns egg.yaml into one frozen Policy, with the origin of every rule. Starts nothing."""
