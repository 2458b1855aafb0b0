"""The built-in rule systems: one package per game, registered in its `system.py`.

No game imports another.
"""
