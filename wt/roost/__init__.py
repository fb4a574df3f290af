"""The portal and relay that browsers and wings connect to."""
