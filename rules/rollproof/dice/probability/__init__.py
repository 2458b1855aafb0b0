"""Exact probability distributions of formulas, rules and Markov chains."""
