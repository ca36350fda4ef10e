"""Seeded Prolific studies against the fake server, with faults: python -m benchmarks recruitment [FIRST_SEED COUNT]

It exits with an error if any study lacks ratings, turns a rater away, or pays for a piece of work twice or never.
"""

import logging
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import django

STUDY_COUNT = 200


def main(arguments: list[str]) -> None:
    if len(arguments) not in (0, 2) or not all(argument.isdecimal() for argument in arguments):
        sys.exit(__doc__)
    first_seed, study_count = map(int, arguments or [0, STUDY_COUNT])
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.core.management import call_command

    from benchmarks.recruitment_simulation import IMAGE_COUNT, simulate_study
    from faceaudit.projects.models import Project
    from tests.support.helpers import import_seeded_images

    # Failed jobs and refused requests are expected.
    logging.disable(logging.WARNING)
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "testserver"]
    call_command("migrate", verbosity=0, skip_checks=True)
    User.objects.create_superuser("member")
    with tempfile.TemporaryDirectory() as directory:
        names = [f"{index}.png" for index in range(IMAGE_COUNT)]
        image_set = import_seeded_images(Project.get_or_create_by_name("simulation"), Path(directory, "faces"), names)
    start_seconds = time.process_time()
    counts: Counter[str] = Counter()
    failed_count = 0
    for seed in range(first_seed, first_seed + study_count):
        result = simulate_study(image_set, seed)
        counts += result.counts
        failed_count += bool(result.violations)
        for violation in result.violations:
            print(f"seed {seed}: {violation}", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:>7,} {name}")
    print(f"{failed_count} of {study_count} studies failed, in {time.process_time() - start_seconds:.0f} CPU-seconds.")
    if failed_count:
        sys.exit(1)
