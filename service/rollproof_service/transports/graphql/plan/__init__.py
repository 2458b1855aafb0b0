"""Compiled execution plans, which run a cached document without Strawberry."""
