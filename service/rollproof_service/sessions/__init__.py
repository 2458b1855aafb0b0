"""Session handling: tokens, log writes and reads, subscriptions, and per-reader access control."""
