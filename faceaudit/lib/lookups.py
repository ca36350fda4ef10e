"""A lookup that extends Django's integer overflow handling to foreign keys."""

from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import BigIntegerField
from django.db.models.fields.related_lookups import RelatedExact


class BoundedRelatedExact(RelatedExact):
    """Matches no row for an ID outside the 64-bit range, for which SQLite's driver would raise `OverflowError`.

    Django does this for integer fields, but not for a foreign key or for the primary key of a child model.
    """

    def process_rhs(self, compiler: Any, connection: Any) -> Any:
        if isinstance(self.rhs, int) and abs(self.rhs) > BigIntegerField.MAX_BIGINT:
            raise EmptyResultSet
        return super().process_rhs(compiler, connection)
