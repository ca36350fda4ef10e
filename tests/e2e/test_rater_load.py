"""The rater endpoints under concurrent load, against a running server."""

import threading
from collections import Counter

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from tests.support.helpers import build_zip, encode_image, make_seeded_image, write_seeded_images
from tests.support.installation import RATER_COMPONENTS, wait_until
from tests.support.load_generator import LoadGenerator

pytestmark = pytest.mark.long_running


@pytest.fixture
def image_directory(tmp_path):
    return write_seeded_images(tmp_path / "faces", [f"group{index // 10}/{index}.png" for index in range(100)])


@pytest.mark.both_databases
def test_admission_of_60_concurrent_raters_fills_exactly_20_balanced_sessions(installation, image_directory):
    installation.create_study("rush", image_directory, 5, 25)
    installation.serve(*RATER_COMPONENTS)
    load = LoadGenerator(installation.port, "rush").run([f"r{index}" for index in range(60)])
    assert (load.errors, load.finished_count, load.rejected_count) == ([], 20, 40)

    join = "annotation_trial t join images_image i on i.id = t.image_id"
    trials = installation.query(f"select participant_id, image_id, path from {join} where revision is not null")
    assert Counter(Counter(image_id for _, image_id, _ in trials).values()) == {5: 100}
    assert len({(participant_id, path.partition("/")[0]) for participant_id, _, path in trials}) == 20 * 10
    # The bipartite graph of 20 participants and 100 images must be connected.
    graph = np.zeros((120, 120))
    for participant_id, image_id, _ in trials:
        graph[participant_id - 1, 20 + image_id - 1] = 1
    assert connected_components(graph, directed=False)[0] == 1
    assert installation.query("select state from annotation_study") == [("closed",)]


def test_server_killed_under_load_loses_and_duplicates_no_answer(installation, image_directory):
    installation.create_study("crash", image_directory, 6, 20)
    installation.serve(*RATER_COMPONENTS)
    rater_ids = [f"r{index}" for index in range(30)]
    first_run = LoadGenerator(installation.port, "crash")

    def kill_server_under_load():
        wait_until(lambda: len(first_run.acknowledged_trials) > 150)
        installation.kill()

    kill_thread = threading.Thread(target=kill_server_under_load)
    kill_thread.start()
    first_run.run(rater_ids)
    kill_thread.join()
    assert 150 < len(first_run.acknowledged_trials) < 600

    installation.serve(*RATER_COMPONENTS)
    saved_trials_query = "select id, ms from annotation_trial where revision is not null"
    assert first_run.acknowledged_trials.items() <= set(installation.query(saved_trials_query))
    second_run = LoadGenerator(installation.port, "crash").run(rater_ids)
    assert (second_run.errors, second_run.finished_count) == ([], 30)
    assert not first_run.acknowledged_trials.keys() & second_run.acknowledged_trials.keys()
    assert len(installation.query(saved_trials_query)) == 600
    assert installation.query("select distinct held from annotation_studyimage") == [(6,)]


def test_concurrent_import_causes_no_rater_error(installation, image_directory, tmp_path):
    installation.create_study("busy", image_directory, 100, 100)
    (tmp_path / "many.zip").write_bytes(
        build_zip({f"{seed}.png": encode_image(make_seeded_image(seed, 16)) for seed in range(3000)})
    )
    installation.serve(*RATER_COMPONENTS)
    import_thread = threading.Thread(target=installation.create_study, args=("other", tmp_path / "many.zip", 3, 10))
    import_thread.start()
    load = LoadGenerator(installation.port, "busy")
    load.run([f"r{index}" for index in range(20)], think_time=0.2, should_stop=lambda: not import_thread.is_alive())
    import_thread.join()
    assert load.errors == []
    assert len(load.acknowledged_trials) > 50
    assert installation.query("select count(*) from annotation_studyimage") == [(3100,)]
