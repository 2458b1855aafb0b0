"""A pytest harness on seeds and scripted faces. It needs no server."""
