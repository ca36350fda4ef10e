# For type checkers and editors. At run time, `__getattr__` imports these names on first use.
from faceaudit.exceptions import InputError
from workflow.python_api.audit import run_audit
from workflow.python_api.labels import compute_labels
from workflow.python_api.result import AuditResult
from workflow.python_api.scores import score_images

__all__ = ["AuditResult", "InputError", "compute_labels", "run_audit", "score_images"]
__version__: str
