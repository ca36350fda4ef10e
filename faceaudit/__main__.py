"""Runs the command line for `python -m faceaudit`."""

from faceaudit.cli import main

main()
