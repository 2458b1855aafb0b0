"""A session's state and management operations, independent of how it is stored."""
