"""Runs the command line as `python -m rollproof_service`."""

from rollproof_service.cli import main

main()
