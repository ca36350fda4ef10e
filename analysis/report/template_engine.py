"""Rendering the report's templates without Django's settings, which the Python API must neither need nor read."""

from pathlib import Path
from typing import Any

from django.template import Context, Engine, Library

INSTALLATION_DIRECTORY = Path(__file__).parents[2]
# In a wheel, and in a source checkout.
TEMPLATE_DIRECTORIES = [INSTALLATION_DIRECTORY / "faceaudit" / "templates", INSTALLATION_DIRECTORY / "templates"]

register = Library()


@register.filter("intcomma")
def format_integer(value: int) -> str:
    return f"{value:,}"


# Django's own `humanize` reads the settings.
_engine = Engine(dirs=list(map(str, TEMPLATE_DIRECTORIES)), libraries={"humanize": __name__})


def render_template(name: str, context: dict[str, Any]) -> str:
    return _engine.get_template(name).render(Context(context, use_l10n=False, use_tz=False))
