"""The sentences of a report's findings, as functions of its results."""
