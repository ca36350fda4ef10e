"""A full disk under the SQLite database, simulated with RLIMIT_FSIZE."""

import resource

import pytest

from tests.support.helpers import write_seeded_images
from tests.support.installation import Installation
from tests.support.load_generator import LoadGenerator


# It uses SQLite, but runs with the other fault injection tests because it also requires Linux.
@pytest.mark.servers
def test_answer_with_full_disk_is_not_acknowledged_unless_stored(tmp_path):
    rater_ids = ["one", "two", "three"]
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Installation(tmp_path / "home") as installation:
        installation.create_study(
            "full", write_seeded_images(tmp_path / "faces", [f"{index}.png" for index in range(50)]), 3, 50
        )
        installation.serve("web")
        LoadGenerator(installation.port, "full").run(rater_ids, max_trial_count=1)
        size_limit = (installation.home / "faceaudit.sqlite3-wal").stat().st_size + 100_000
        for pid in installation.list_process_ids():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size_limit, original_limits[1]))
        load_while_full = LoadGenerator(installation.port, "full").run(rater_ids)
        assert (load_while_full.finished_count, len(load_while_full.errors)) == (0, 3)
        assert load_while_full.acknowledged_trials
        answers_query = "select id, ms from annotation_trial where revision is not null"
        assert load_while_full.acknowledged_trials.items() <= set(installation.query(answers_query))

        for pid in installation.list_process_ids():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
        assert LoadGenerator(installation.port, "full").run(rater_ids).finished_count == 3
        assert len(installation.query(answers_query)) == 150
