"""Find out whom an image model favours. docs/python.md describes the Python API, which is imported on first use."""

from importlib import import_module
from typing import Any

from faceaudit.exceptions import InputError

__version__ = "0.1.0"
__all__ = ["AuditResult", "InputError", "compute_labels", "run_audit", "score_images"]

# The module of `workflow.python_api` that defines each name.
_API_MODULES = {"AuditResult": "result", "compute_labels": "labels", "run_audit": "audit", "score_images": "scores"}


def __getattr__(name: str) -> Any:
    if name not in _API_MODULES:
        raise AttributeError(f"module 'faceaudit' has no attribute '{name}'")
    return getattr(import_module(f"faceaudit._isolated.workflow.python_api.{_API_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
