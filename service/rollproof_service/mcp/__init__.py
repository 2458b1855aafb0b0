"""The MCP server. It uses sessions through the Python client, which verifies every receipt."""
