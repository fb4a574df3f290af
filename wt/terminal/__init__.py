"""Private. Durable terminals: one holder process each, which outlives the wing that started it."""
