"""The REST API: one POST route for each endpoint, and its OpenAPI document."""
