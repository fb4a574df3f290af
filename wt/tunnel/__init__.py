"""End-to-end encryption between a client and a wing: Noise, pins and passkeys."""
