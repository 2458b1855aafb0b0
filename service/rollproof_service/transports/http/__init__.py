"""The HTTP layer that REST and GraphQL share: authentication, quotas and request handling."""
