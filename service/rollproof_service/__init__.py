"""The Rollproof server and command line: all code that uses the network, disk or clock."""
