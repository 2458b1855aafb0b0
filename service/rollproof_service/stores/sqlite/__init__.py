"""The SQLite store backend."""
