"""Session storage backends. A store holds opaque bytes and knows nothing about any game."""
