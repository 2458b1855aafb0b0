"""The API's request and response models, besides those that the rule systems define."""
