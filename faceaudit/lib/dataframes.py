"""Loads query results into pandas."""

import pandas as pd
from django.db.models import QuerySet


def query_dataframe(queryset: QuerySet, /, **lookups: str) -> pd.DataFrame:
    """Return a column per keyword, from the field lookup that is its value.

    An unordered `queryset` is sorted by primary key, since PostgreSQL's default order is arbitrary.
    """
    if not queryset.ordered:
        queryset = queryset.order_by("pk")
    return pd.DataFrame(list(queryset.values_list(*lookups.values())), columns=list(lookups))
