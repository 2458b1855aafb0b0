"""The rule system Usage Dice, by Goblin's Henchman, for AD&D-style games.

A track of dice replaces hit points. Each hit calls for a save, and a failed save costs one step.
"""
