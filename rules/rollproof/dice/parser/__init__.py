"""The dice notation parser, with its ambiguity checks and dialects."""
