"""The rule system Supplies: the usage die of The Black Hack, by David Black.

One die replaces a count of torches, rations or arrows.
"""
