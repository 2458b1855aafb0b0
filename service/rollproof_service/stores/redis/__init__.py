"""The Redis and Valkey store backend."""
