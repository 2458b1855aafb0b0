"""Parsing of user input: JSON, lenient coercion, files and pasted receipts."""
