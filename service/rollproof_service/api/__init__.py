"""The endpoints that every transport serves, and the service that executes them."""
