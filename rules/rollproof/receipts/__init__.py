"""Signing and verification of receipts and logs, as docs/reference/receipts.md specifies them."""
