"""The rule system Power Die, by Zadmar, for Savage Worlds.

One die replaces a pool of Power Points.
"""
