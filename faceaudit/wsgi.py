"""The WSGI application."""

import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from faceaudit.request_errors import DeferredErrorRequest

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "faceaudit.settings")
application = get_wsgi_application()
application.request_class = DeferredErrorRequest
# Import every view at start-up, so that the first request does not wait for the imports.
_ = get_resolver().url_patterns
