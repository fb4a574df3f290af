"""Private. The local certificate authority, and the trust stores that it goes into."""
