"""The building blocks of every rule system: models, dice, errors, limits and versioning."""
