"""The registry of rule systems (`Rulebook`), and the models and queries derived from it."""
