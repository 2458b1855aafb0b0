"""A phone game's backend, which retries safely when responses are lost."""
