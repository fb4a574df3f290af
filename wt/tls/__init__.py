"""Private. The localhost certificate authority and trust stores."""
