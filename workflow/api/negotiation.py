"""Content negotiation for the API."""

from typing import Any

from rest_framework import negotiation


class FirstRendererNegotiation(negotiation.DefaultContentNegotiation):
    """Ignores `Accept` and `?format=`, which names an export's file format and not a renderer."""

    def select_renderer(self, request: Any, renderers: list[Any], format_suffix: Any = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type
