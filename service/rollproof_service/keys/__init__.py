"""The server's signing keys and dice secret, and the files that store them."""
