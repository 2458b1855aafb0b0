"""The rule system Play, Energy and Mind, by Tom Parker.

An adventurer has three pools of points, which scenarios drain and rest refills.
"""
