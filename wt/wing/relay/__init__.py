"""The wing's side of a portal. Only a wing that was started with one imports this."""
