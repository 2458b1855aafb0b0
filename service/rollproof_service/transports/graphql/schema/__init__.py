"""The Strawberry schema, generated from the endpoints."""
