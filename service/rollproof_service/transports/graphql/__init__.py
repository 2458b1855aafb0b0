"""The GraphQL API: schema, document limits, cached plans, HTTP handler and subscriptions."""
