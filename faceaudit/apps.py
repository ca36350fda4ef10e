"""Registers the custom ORM lookups."""

from django.apps import AppConfig
from django.db.models import ForeignKey

from faceaudit.lib.lookups import BoundedRelatedExact


class FaceauditConfig(AppConfig):
    name = "faceaudit"

    def ready(self) -> None:
        ForeignKey.register_lookup(BoundedRelatedExact)
