"""Background jobs and worker heartbeats."""

from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from faceaudit.projects.models import Project, ProjectOwned

HEARTBEAT_INTERVAL = timedelta(seconds=5)
HEARTBEAT_TIMEOUT = timedelta(seconds=45)
# The value of `Worker.queue` under which the scheduler records its heartbeat. No such Celery queue exists.
SCHEDULER = "scheduler"
CLEANUP_JOB_KIND = "cleanup"


def get_queue_names() -> list[str]:
    return sorted({queue for _, queue in settings.JOB_KINDS.values()})


def get_background_components() -> list[str]:
    """Return every value of `Worker.queue`: `SCHEDULER` and the queue names."""
    return [SCHEDULER, *get_queue_names()]


def compute_secret_key_digest() -> str:
    """Return a digest by which hosts compare their SECRET_KEY without storing it."""
    return salted_hmac("worker", "", algorithm="sha256").hexdigest()


class Job(ProjectOwned):
    """A long operation, run by the handler that `settings.JOB_KINDS[kind]` names.

    The row that it operates on, such as a scoring or a report, has a foreign key to it. `done`, `total` and `text`
    hold the latest `Progress`.
    """

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE_STATES = (State.QUEUED, State.RUNNING)
    STOPPED_STATES = (State.FAILED, State.CANCELLED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=30)
    title = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    text = models.TextField(blank=True)
    error = models.TextField(blank=True)
    heartbeat = models.DateTimeField(default=timezone.now)
    # A fencing token: a worker whose heartbeat timed out no longer matches it, and so cannot update the job.
    # Null unless a worker is running the job.
    claim = models.UUIDField(null=True, blank=True)
    # The number of consecutive runs whose heartbeat timed out.
    crashes = models.PositiveSmallIntegerField(default=0)

    def __str__(self) -> str:
        return self.title

    @property
    def queue(self) -> str:
        _, queue = settings.JOB_KINDS[self.kind]
        return queue

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE_STATES

    @property
    def lacks_worker(self) -> bool:
        return self.state == self.State.QUEUED and not Worker.filter_alive(self.queue).exists()


class DeferredCleanup(models.Model):
    """Schedules a second cleanup after a deletion, for files that a concurrent process wrote after the first."""

    # Not a foreign key, because the row outlives a deleted project.
    project_id = models.BigIntegerField(unique=True)
    due = models.DateTimeField()

    def __str__(self) -> str:
        return f"Cleanup of project {self.project_id}"


class Worker(models.Model):
    """The latest heartbeat of a Celery worker on one queue. The SQLite broker does not support Celery's `ping`."""

    name = models.CharField(max_length=255)
    queue = models.CharField(max_length=30)
    heartbeat = models.DateTimeField()
    key_digest = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "queue"], name="one_row_per_worker_queue")]

    def __str__(self) -> str:
        return f"{self.name} ({self.queue})"

    @classmethod
    def record_heartbeat(cls, name: str, queue: str) -> None:
        values = {"heartbeat": timezone.now(), "key_digest": compute_secret_key_digest()}
        cls.objects.update_or_create(name=name, queue=queue, defaults=values)

    @classmethod
    def filter_alive(cls, *queues: str) -> models.QuerySet[Worker]:
        """Return the workers on any of `queues` whose heartbeat has not timed out."""
        return cls.objects.filter(queue__in=queues, heartbeat__gt=timezone.now() - HEARTBEAT_TIMEOUT)
