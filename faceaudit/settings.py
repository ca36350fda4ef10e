"""Django settings, configured through environment variables."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.utils.csp import CSP

from faceaudit import __version__
from faceaudit.lib.home import create_private_file, restrict_home_permissions
from faceaudit.lib.secret_key import get_or_create_secret_key

env = environ.Env()

FACEAUDIT_HOME = Path(env.str("FACEAUDIT_HOME", "~/.faceaudit")).expanduser().resolve()
PUBLIC_URL = env.str("FACEAUDIT_PUBLIC_URL", "").rstrip("/")
OFFICIAL_MODELS_URL = env.str("FACEAUDIT_MODELS_URL", "https://api.ngc.nvidia.com/v2/models/nvidia/research")
ALWAYS_FLOAT32 = env.bool("FACEAUDIT_FLOAT32", False)
WARM_UP_WORKERS = env.bool("FACEAUDIT_WARM_UP", True)
LANDMARK_MODEL = env.str("FACEAUDIT_LANDMARKS", "")
PROLIFIC_TOKEN = env.str("FACEAUDIT_PROLIFIC_TOKEN", "").strip()
PROLIFIC_URL = env.str("FACEAUDIT_PROLIFIC_URL", "") or "https://api.prolific.com/api/v1/"

DEBUG = False
SECRET_KEY = get_or_create_secret_key(FACEAUDIT_HOME)
restrict_home_permissions(FACEAUDIT_HOME)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("FACEAUDIT_ALLOWED_HOSTS", default=[])]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.SELF],
}
SILENCED_SYSTEM_CHECKS = [
    # The proxy redirects HTTP to HTTPS. Health checks and simulated raters bypass it and use plain HTTP.
    "security.W008",
    # No HSTS for subdomains and no preloading: the domain is usually a university's, with unrelated hosts.
    "security.W005",
    "security.W021",
    # Lockouts are by username only, because the client's IP address is never read.
    "axes.W006",
]

INSTALLED_APPS = [
    "faceaudit",
    "faceaudit.projects",
    "faceaudit.jobs",
    "faceaudit.images",
    "faceaudit.tables",
    "faceaudit.idempotency",
    "annotation",
    "annotation.prolific",
    "scoring",
    "analysis",
    "workflow",
    "axes",
    "rest_framework",
    "rest_framework.authtoken",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "faceaudit.request_errors.InvalidInputMiddleware",
    "faceaudit.idempotency.middleware.IdempotencyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "axes.middleware.AxesMiddleware",
    "faceaudit.jobs.middleware.ConcurrentDeletionMiddleware",
]
ROOT_URLCONF = "faceaudit.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # For a source checkout. A wheel has the templates in the `faceaudit` app, where APP_DIRS finds them.
        "DIRS": [Path(__file__).parent.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES: dict[str, Any] = {}
if env.str("DATABASE_URL", ""):
    DATABASES["default"] = env.db("DATABASE_URL")
else:
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": create_private_file(FACEAUDIT_HOME / "faceaudit.sqlite3"),
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
        },
    }
DATABASES["default"].update(CONN_MAX_AGE=None, CONN_HEALTH_CHECKS=True)
if "postgresql" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)

MEDIA_ROOT = FACEAUDIT_HOME / "files"
STORAGES: dict[str, dict[str, object]] = {
    "default": {"BACKEND": "faceaudit.lib.storage.AtomicFileStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
s3_bucket_name = env.str("FACEAUDIT_S3_BUCKET", "")
if s3_bucket_name:
    # boto3 reads the AWS_ variables itself. Without `max_memory_size`, an entire uploaded ZIP stays in memory.
    STORAGES["default"] = {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {"bucket_name": s3_bucket_name, "max_memory_size": 2**26},
    }
    if env.str("AWS_ENDPOINT_URL", "") or env.str("AWS_ENDPOINT_URL_S3", ""):
        # By default boto3 sends CRC checksums with every upload, which many other S3 stores reject.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        os.environ.setdefault("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

CELERY_BROKER_URL = env.str("REDIS_URL", "")
if not CELERY_BROKER_URL:
    CELERY_BROKER_URL = f"sqla+sqlite:///{create_private_file(FACEAUDIT_HOME / 'broker.sqlite3')}"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
# A request must not block on an unavailable broker. The scheduler enqueues the job again later.
CELERY_TASK_PUBLISH_RETRY = False
if CELERY_BROKER_URL.startswith("redis"):
    CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 5}

# `Job.kind`: (handler, queue). The keys are stored in the database. Handlers are dotted paths, so that the web process
# never imports torch or the sampler.
JOB_KINDS = {
    "import_images": ("faceaudit.images.jobs.run_import_job", "default"),
    "prepare_study": ("annotation.jobs.run_prepare_study_job", "default"),
    "simulate": ("annotation.jobs.run_simulation_job", "default"),
    "prolific_sync": ("annotation.prolific.jobs.run_sync_job", "default"),
    "prolific_order": ("annotation.prolific.jobs.run_order_job", "default"),
    "score": ("scoring.jobs.run_scoring_job", "scoring"),
    "score_share": ("scoring.jobs.run_shard_job", "scoring"),
    "report": ("analysis.jobs.run_report_job", "analysis"),
    "report_with_probes": ("analysis.jobs.run_report_job", "scoring"),
    "cleanup": ("workflow.jobs.run_cleanup_job", "default"),
}
# Job kinds that spend money. `restore` cancels them, because resuming one could pay twice.
PAYMENT_JOB_KINDS = ["prolific_order"]

# Implementations of `annotation.recruitment.RecruitmentPlatform`. The direct link is always appended.
RECRUITMENT_PLATFORMS = ["annotation.prolific.platform.ProlificPlatform"]
# The name of the auth group whose users may spend from the platform's account. It is stored in the database.
RECRUITMENT_GROUP = "Prolific"

# The URLconfs that `faceaudit.urls` includes.
RESEARCHER_URLS = [
    "workflow.urls",
    "analysis.urls",
    "scoring.urls",
    "annotation.urls",
    "annotation.prolific.urls",
    "faceaudit.images.urls",
    "faceaudit.projects.urls",
]
RATER_URLS = "annotation.rater.urls"
API_URLS = "workflow.api.urls"
WEBHOOK_URLS = "annotation.prolific.views.webhooks"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "workflow.api.authentication.HashedTokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAdminUser"],
    "DEFAULT_PARSER_CLASSES": [
        "workflow.api.parsers.StrictJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "workflow.api.negotiation.FirstRendererNegotiation",
    "DEFAULT_FILTER_BACKENDS": ["workflow.api.filters.StrictFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "workflow.api.pagination.StandardPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "workflow.api.exception_handler.handle_api_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "faceaudit",
    "DESCRIPTION": "Send `Authorization: Token YOUR_TOKEN`. A long operation returns a `job`: poll it until done.",
    "VERSION": __version__,
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAdminUser"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "JobState": "faceaudit.jobs.models.Job.State",
        "StudyState": "annotation.models.Study.State",
    },
}

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_LOCKOUT_TEMPLATE = "faceaudit/lockout.html"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_CLIENT_IP_CALLABLE = lambda request: None  # noqa: E731
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/admin/"
LANGUAGE_CODE = "en-gb"
USE_I18N = True
TIME_ZONE = "UTC"
# The question editor has three fields for each option.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
