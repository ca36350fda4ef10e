"""The actions of the stateful test: API requests, and steps of workers and of the scheduler's sweep."""

import random
from collections import Counter
from datetime import timedelta
from itertools import count

from django.db import connection
from django.db.models.functions import Coalesce
from django.utils import timezone

from analysis.services.reports import SCORING_INCOMPLETE_MESSAGE
from faceaudit.images.models import Image
from faceaudit.jobs.models import DeferredCleanup, Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.jobs.scheduler import Scheduler
from faceaudit.jobs.services import CRASH_LIMIT_MESSAGE
from scoring.models import Scoring
from tests.support.helpers import make_named_file
from tests.support.stub_pipeline import STUB_MODEL
from tests.workflow.stateful import checks
from tests.workflow.stateful.model import ExpectedImport, ExpectedReport, ExpectedSet, encode_shade
from tests.workflow.stateful.tasks import Task, set_preemption_handler

# Few values, so that sets share content-addressed files and imports conflict on paths.
SHADES = range(10, 130, 10)
SHARED_PATHS = ["a.png", "b.png", "c.png"]
MAX_PROJECTS = 2
MAX_SETS = 3
MAX_TASKS = 4
# The chance that a background task runs at each preemption point of a request.
PREEMPTION_PROBABILITY = 0.1
MAX_DRAIN_ROUNDS = 10
# The relative frequency of each method of `StateMachine`.
ACTION_WEIGHTS = {
    "advance_task": 30,
    "start_worker": 20,
    "start_sweep": 5,
    "start_download": 4,
    "kill_task": 1,
    "drain_and_check": 1,
    "create_project": 10,
    "import_images": 7,
    "import_table": 3,
    "import_ratings": 2,
    "request_scoring": 5,
    "request_report": 3,
    "override_crop": 1,
    "cancel_job": 3,
    "retry_job": 3,
    "delete_or_replace_image": 3,
    "delete_result": 3,
    "delete_checkpoint": 0.5,
    "delete_set": 0.6,
    "delete_project": 0.3,
    "delete_during_file_write": 2,
}


class InapplicableAction(Exception):
    """The current state has no object for the action."""


class StateMachine:
    def __init__(self, seed, client):
        self.generator = random.Random(seed)
        self.client = client
        self.unique_numbers = count(1)
        self.slugs_by_project_id = {}
        self.sets_by_id = {}
        # {task: the ID of its job, or None}
        self.tasks = {}
        self.action_counts = Counter()

    def run_random_action(self):
        while True:
            (name,) = self.generator.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()))
            try:
                getattr(self, name)()
            except InapplicableAction:
                continue
            self.action_counts[name] += 1
            # The full check takes as long as a request, so a task's intermediate steps skip it.
            if name.startswith(("start_", "advance_")) and self.action_counts.total() % 4:
                checks.record_background_changes(self.sets_by_id)
            else:
                self._check_invariants()
            return

    def kill_all_tasks(self):
        for task in self.tasks:
            if not task.is_finished:
                task.kill()

    # Background tasks

    def start_worker(self):
        job = self._choose(Job.objects.filter(state=Job.State.QUEUED).order_by("pk"))
        # Some workers shut down after a few steps, which splits the job into chunks.
        step_numbers = count(1)
        last_step = self.generator.choice([2, 3, None, None, None, None])
        self._start_task(lambda: run_job_chunk(job.pk, lambda: next(step_numbers) == last_step), job.pk)

    def start_sweep(self):
        self._start_task(Scheduler("test").run_periodic_tasks)

    def start_download(self):
        expected_set = self._choose_set()
        image_ids = Image.objects.filter(image_set=expected_set.id).order_by("pk").values_list("pk", flat=True)
        url = self._choose(
            [f"images/{image_id}/picture/" for image_id in image_ids[:2]]
            + [f"tables/{table_id}/rows/" for table_id in expected_set.tables]
            + [f"ratings/{ratings_id}/export/labels/" for ratings_id in expected_set.ratings]
            + [f"scorings/{scoring_id}/export/" for scoring_id in expected_set.scorings]
            + [f"reports/{key}/{name}/" for key in expected_set.reports for name in ("html", "export")]
        )

        def download_file():
            response = self.client.get(f"/api/{url}")
            assert response.status_code in (200, 400, 404, 409), url
            response.getvalue()

        print("Download", url)
        self._start_task(download_file)

    def advance_task(self):
        self._advance_task(self._choose(self.tasks))

    def kill_task(self):
        task = self._choose(self.tasks)
        job_id = self.tasks.pop(task)
        print("Kill", task.name)
        task.kill()
        Job.objects.filter(pk=job_id).update(heartbeat=timezone.now() - timedelta(minutes=1))

    def drain_and_check(self):
        """Finish all work, including the cleanups that are deferred by minutes, and check the quiescent state."""
        print("Drain")
        while self.tasks:
            self.advance_task()
        DeferredCleanup.objects.update(due=timezone.now())
        checks.age_stored_files()
        for _ in range(MAX_DRAIN_ROUNDS):
            Scheduler("test").run_periodic_tasks()
            jobs = list(Job.objects.filter(state__in=Job.ACTIVE_STATES).order_by("pk"))
            if not jobs:
                break
            for job in jobs:
                run_job_chunk(job.pk)
        assert not jobs, f"These jobs never finish: {jobs}"
        self._check_invariants()
        checks.check_no_orphan(self.slugs_by_project_id, self.sets_by_id.values())
        errors = set(Job.objects.filter(state=Job.State.FAILED).values_list("error", flat=True))
        assert errors <= {CRASH_LIMIT_MESSAGE, SCORING_INCOMPLETE_MESSAGE}
        for scoring in Scoring.objects.filter(job__state=Job.State.DONE):
            rows = self._send_request("get", f"scorings/{scoring.pk}/scores/")["results"]
            assert {row["image"]: row["score"] for row in rows} == self.sets_by_id[scoring.image_set_id].images

    # Requests that create

    def create_project(self):
        self._require(len(self.slugs_by_project_id) < MAX_PROJECTS)
        slug = f"project-{next(self.unique_numbers)}"
        self.slugs_by_project_id[self._send_request("post", "projects/", {"name": slug, "slug": slug})["id"]] = slug

    def import_images(self):
        paths = [f"{next(self.unique_numbers)}.png", *self.generator.sample(SHARED_PATHS, 2)]
        images = {path: self.generator.choice(SHADES) for path in paths}
        form = {"files": [make_named_file(encode_shade(shade), path) for path, shade in images.items()]}
        if len(self.sets_by_id) < MAX_SETS and self.generator.random() < 0.5:
            form["project"] = self._choose(self.slugs_by_project_id)
        else:
            expected_set = self._choose(self.sets_by_id.values())
            form |= {"project": expected_set.project_id, "image_set": expected_set.id}
        if result := self._send_request("post", "imports/", form, refusals=["still being imported", "first import"]):
            set_id = result["image_set"]
            expected_set = self.sets_by_id.setdefault(set_id, ExpectedSet(set_id, form["project"]))
            expected_set.imports.append(ExpectedImport(result["job"], images))

    def import_table(self):
        expected_set = self._choose_set()
        column = self.generator.choice(["score", "age"])
        rows = "".join(f"{path},{next(self.unique_numbers)}\n" for path in expected_set.images)
        paths = set(expected_set.images)
        form = {"image_set": expected_set.id, "file": make_named_file(f"image,{column}\n{rows}")}
        if result := self._send_request("post", "tables/", form, refusals=["import"]):
            expected_set.tables[result["id"]] = paths
            if column == "score":
                expected_set.scorings[Scoring.objects.get(table=result["id"]).pk] = result["id"]

    def import_ratings(self):
        expected_set = self._choose_set()
        paths = set(expected_set.images)
        rater = f"rater-{next(self.unique_numbers)}"
        rows = "".join(f"{rater},{path},white\n" for path in expected_set.images)
        form = {"image_set": expected_set.id, "file": make_named_file(f"rater,image,race\n{rows}"), "min_answers": 1}
        if result := self._send_request("post", "ratings/", form, refusals=["import"]):
            expected_set.ratings[result["id"]] = paths

    def request_scoring(self):
        expected_set = self._choose_set()
        form = {"image_set": expected_set.id, "model": STUB_MODEL, "framing": "centre"}
        if result := self._send_request("post", "scorings/", form, refusals=["cannot be scored until"]):
            expected_set.scorings[result["id"]] = None

    def request_report(self):
        expected_set = self._choose_set()
        form = {"scoring": self._choose(expected_set.scorings), "seed": next(self.unique_numbers)}
        if result := self._send_request("post", "reports/", form, refusals=["not all been scored"]):
            expected_set.reports[result["id"]] = ExpectedReport(result["scoring"], result["table"], result["source"])

    def override_crop(self):
        form = {"framing": "centre", "crop": f"0,0,{self.generator.randint(16, 32)}"}
        self._send_request("put", f"images/{self._choose_image(self._choose_set()).pk}/crop/", form)

    # Requests that cancel or delete

    def cancel_job(self):
        job = self._choose_job(Job.ACTIVE_STATES)
        if self._send_request("post", f"jobs/{job.pk}/cancel/", refusals=["No Job matches"]):
            for expected_import in self._find_imports(job):
                expected_import.is_cancelled = True

    def retry_job(self):
        job = self._choose_job(Job.STOPPED_STATES)
        for expected_import in self._find_imports(job):
            # It would add again any of its images that have been deleted since.
            self._require(not expected_import.is_committed)
            expected_import.is_cancelled = False
        self._send_request("post", f"jobs/{job.pk}/retry/", refusals=["No Job matches"])

    def delete_or_replace_image(self):
        expected_set = self._choose_set()
        image = self._choose_image(expected_set)
        refusals = ["Wait until it has finished", "the only image", "has the same content"]
        if self.generator.random() < 0.5:
            if self._send_request("delete", f"images/{image.pk}/?cascade=true", refusals=refusals):
                expected_set.delete_image(image.path)
        else:
            shade = self.generator.choice(SHADES)
            form = {"file": make_named_file(encode_shade(shade), "new.png"), "cascade": True}
            if self._send_request("put", f"images/{image.pk}/file/", form, refusals=refusals):
                expected_set.replace_image(image.path, shade)

    def delete_result(self):
        expected_set = self._choose_set()
        prefix, delete_expected_row = self.generator.choice(
            [
                ("tables", expected_set.delete_table),
                ("ratings", expected_set.delete_ratings),
                ("scorings", expected_set.delete_scoring),
                ("reports", expected_set.delete_report),
            ]
        )
        row_id = self._choose(getattr(expected_set, prefix))
        self._send_request("delete", f"{prefix}/{row_id}/?cascade=true")
        delete_expected_row(row_id)

    def delete_checkpoint(self):
        scoring = self._choose(Scoring.objects.filter(image_set__in=self.sets_by_id, table=None).order_by("pk"))
        project_id = self.sets_by_id[scoring.image_set_id].project_id
        self._send_request("delete", f"checkpoints/{scoring.checkpoint_id}/?cascade=true")
        for expected_set in self.sets_by_id.values():
            for scoring_id, table_id in list(expected_set.scorings.items()):
                if expected_set.project_id == project_id and table_id is None:
                    expected_set.delete_scoring(scoring_id)

    def delete_set(self, set_id=None):
        set_id = set_id or self._choose(self.sets_by_id)
        self._send_request("delete", f"sets/{set_id}/?cascade=true")
        del self.sets_by_id[set_id]

    def delete_project(self, project_id=None):
        project_id = project_id or self._choose(self.slugs_by_project_id)
        self._send_request("post", f"projects/{project_id}/delete/", {"slug": self.slugs_by_project_id.pop(project_id)})
        self.sets_by_id = {key: value for key, value in self.sets_by_id.items() if value.project_id != project_id}

    def delete_during_file_write(self):
        """Delete a job's set or project just before the job stores a file. Random steps seldom hit that window."""
        queued_jobs = Job.objects.filter(project__in=self.slugs_by_project_id, state=Job.State.QUEUED)
        set_id_expression = Coalesce("image_import__image_set", "report__scoring__image_set")
        job = self._choose(queued_jobs.annotate(set_id=set_id_expression).filter(set_id__isnull=False).order_by("pk"))
        task = Task(lambda: run_job_chunk(job.pk), f"task {next(self.unique_numbers)} of job {job.pk}")
        task.advance(stop_before_write=True)
        print("Advance", task.name, "to", task.location)
        self._check_invariants()
        try:
            if self.action_counts["delete_during_file_write"] % 2:
                self.delete_set(job.set_id)
            else:
                self.delete_project(job.project_id)
        finally:
            if not task.is_finished:
                self.tasks[task] = job.pk

    # Helpers

    def _send_request(self, method, url, form=None, refusals=()):
        """Return the response's JSON, True if it has none, or None if its error contains one of `refusals`."""
        print(method.upper(), url, {key: value for key, value in (form or {}).items() if "file" not in key})
        set_preemption_handler(self._interrupt_request)
        try:
            response = getattr(self.client, method)(f"/api/{url}", form)
        finally:
            set_preemption_handler(None)
        print("   ", response.status_code, response.text[:80])
        # A new report may follow from this request, whose effect the caller has yet to apply to the model.
        checks.record_background_changes(self.sets_by_id, include_new_reports=False)
        if response.status_code in (400, 404) and any(text in response.text for text in refusals):
            return None
        assert response.status_code < 300, response.text
        return response.json() if response.content else True

    def _interrupt_request(self, method_name):
        if self.tasks and not connection.in_atomic_block and self.generator.random() < PREEMPTION_PROBABILITY:
            self.advance_task()

    def _start_task(self, function, job_id=None):
        self._require(len(self.tasks) < MAX_TASKS)
        task = Task(function, f"task {next(self.unique_numbers)}" + (f" of job {job_id}" if job_id else ""))
        self.tasks[task] = job_id
        self._advance_task(task)

    def _advance_task(self, task):
        task.advance(self.generator.choice([1, 3, 8, 20, 50]))
        print("Advance", task.name, "to", task.location)
        if task.is_finished:
            del self.tasks[task]

    def _check_invariants(self):
        checks.record_background_changes(self.sets_by_id)
        checks.check_rows(self.slugs_by_project_id, self.sets_by_id.values())
        checks.check_no_missing_file(self.sets_by_id.values())

    def _find_imports(self, job):
        return [item for expected in self.sets_by_id.values() for item in expected.imports if item.job_id == job.pk]

    def _require(self, condition):
        if not condition:
            raise InapplicableAction

    def _choose(self, items):
        items = list(items)
        self._require(items)
        return self.generator.choice(items)

    def _choose_set(self):
        return self._choose(expected for expected in self.sets_by_id.values() if expected.images)

    def _choose_image(self, expected_set):
        return Image.objects.get(image_set=expected_set.id, path=self._choose(sorted(expected_set.images)))

    def _choose_job(self, states):
        return self._choose(Job.objects.filter(project__in=self.slugs_by_project_id, state__in=states).order_by("pk"))
