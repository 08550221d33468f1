"""The editor in a browser. `server` starts it, and each tab has a module of its own."""
