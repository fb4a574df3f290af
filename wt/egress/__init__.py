"""Private. The only way out of an egg: the proxy, its address rules and port forwards."""
