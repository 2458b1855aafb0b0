"""Dice sources, the dice notation parser and evaluator, and exact probabilities."""
