"""Storing an image table as test data."""

from analysis.services.table_draft import TableDescription
from analysis.services.table_import import prepare_table_import


def import_table(image_set, table_file):
    """Store the result of `read_image_table`, without scheduling a report."""
    return prepare_table_import(image_set, table_file, [], {}, TableDescription(), inline=True).store()
