"""Webhooks: building an event for each entry, signing it, and delivering it from the outbox."""
