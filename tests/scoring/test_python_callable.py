import sys
import textwrap

import numpy as np
import pytest
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st

from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.jobs.services import retry_job
from scoring.backends import python_callable
from scoring.backends.validation import run_isolating_errors
from scoring.models import Score, Scorer, Scoring
from scoring.selectors import get_scores_dataframe
from scoring.services import register_named_model, request_scoring, requeue_outdated_scorings


@pytest.fixture(autouse=True)
def restore_import_state(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("lab_helper", "lab_scorer"):
        sys.modules.pop(name, None)


@pytest.fixture
def write_function(tmp_path):
    """Write `score(images)` with this body, and return its reference."""

    def write_function(body, header=""):
        source = f"import numpy as np\n{header}\ndef score(images):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        (tmp_path / "lab_scorer.py").write_text(source)
        return f"python:{tmp_path / 'lab_scorer.py'}:score"

    return write_function


@pytest.mark.parametrize(
    "expression",
    ["widths", "np.array(widths)[:, None]", "__import__('torch').tensor(widths)", "(width for width in widths)"],
)
def test_function_returning_one_number_per_image_scores_whole_images(expression, run_score, images, write_function):
    scores = run_score(write_function(f"widths = [image.width for image in images]\nreturn {expression}"))
    assert list(scores["score"]) == [image.width for image in images]
    assert set(scores["crop"]) == {"whole"}


def test_function_from_module_returning_mapping_has_described_outcomes(
    run_score, images, write_function, tmp_path, monkeypatch
):
    write_function("return {'height': [i.height for i in images], 'red': [np.asarray(i)[0, 0, 0] for i in images]}")
    with (tmp_path / "lab_scorer.py").open("a") as file:
        file.write("score.outcomes = {'height': {'unit': 'pixels', 'higher_means': 'taller'}}")
    monkeypatch.chdir(tmp_path)
    scores = run_score("python:lab_scorer:score")
    assert list(scores["score"]) == list(scores["height"]) == [image.height for image in images]
    assert list(scores["score_red"]) == [np.asarray(image)[0, 0, 0] for image in images]
    assert Scoring.objects.get().description.outcomes == [("height", "pixels", "taller"), ("red", "", "")]


def test_function_returning_outcome_named_score_has_it_first(run_score, write_function):
    scores = run_score(write_function("return {'other': [1] * len(images), 'score': [2] * len(images)}"))
    assert scores.iloc[0, :2].to_dict() == {"score": 2, "other": 1}


def test_function_with_changed_code_or_helper_is_another_scorer(run_score, write_function, tmp_path):
    def run_version(body, offset):
        sys.modules.pop("lab_helper", None)
        (tmp_path / "lab_helper.py").write_text(f"def get_offset():\n    return {offset}")
        return run_score(write_function(body, "from lab_helper import get_offset"))["score"]["0.png"]

    assert run_version("return [get_offset() + 1 for _ in images]", 0) == 1
    assert run_version("return [get_offset() + 2 for _ in images]", 0) == 2
    assert run_version("return [get_offset() + 2 for _ in images]", 10) == 12
    assert run_version("return [get_offset() + 1 for _ in images]", 0) == 1
    assert list(Scorer.objects.values_list("generation", flat=True)) == [0, 0, 0]


def test_function_reading_changed_weights_file_is_scored_again(run_score, write_function, tmp_path):
    weights = tmp_path / "weights.txt"
    reference = write_function(f"return [float(open({str(weights)!r}).read()) * i.width for i in images]")
    for weight, expected_score_count in ((1, 5), (1, 5), (3, 10)):
        weights.write_text(str(weight))
        assert list(run_score(reference)["score"]) == [weight * width for width in (64, 40, 64, 64, 56)]
        assert Score.objects.count() == expected_score_count


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("values.append(1 / 0)", "ZeroDivisionError: division by zero"),
        ("values.append(float('nan'))", "it returned nan, which is not a finite number"),
        ("values.append(None)", "it returned nan, which is not a finite number"),
        ("continue", "it returned 0 values for 1 image"),
        ("raise SystemExit(3)", r"RuntimeError: the function called exit\(3\)"),
    ],
)
def test_function_failing_on_one_image_names_it_and_keeps_earlier_scores(failure, message, run_score, write_function):
    run_score(write_function("return [0] * len(images)"))
    image_set = Scoring.objects.get().image_set
    # Images are scored in the order of their digests.
    ordered = list(image_set.images.order_by("sha256"))
    index = max(index for index, image in enumerate(ordered) if (image.width, image.height) != (64, 64))
    size = ordered[index].width, ordered[index].height
    body = f"""
        values = []
        for image in images:
            if image.size == {size}:
                {failure}
            else:
                values.append(1)
        return values
    """
    with pytest.raises(CommandError, match=f"failed on {ordered[index].path}: {message}"):
        run_score(write_function(body))
    scoring = Scoring.objects.latest("pk")
    assert index >= 2
    assert set(get_scores_dataframe(scoring).index) == {image.path for image in ordered[:index]}
    assert not scoring.complete


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [1]", "it returned 1 value for 5 images"),
        ("pass", "it returned None"),
        ("return [1, np.inf, 1, 1, 1][: len(images)]", "(?<=png): it returned inf"),
        ("return np.ones((len(images), 3))", "return several outcomes as a dict"),
        ("return ['high'] * len(images)", "could not convert string to float"),
        ("return {}", "it returned 0 outcomes"),
    ],
)
def test_function_with_malformed_result_stores_nothing(body, message, run_score, write_function):
    with pytest.raises(CommandError, match=rf"failed on \d\.png.*{message}"):
        run_score(write_function(body))
    assert not Score.objects.exists()


def test_function_reference_that_cannot_be_imported_names_cause(run_score, write_function):
    with pytest.raises(CommandError, match=r"has no function “scores”\. Its functions are: score"):
        run_score(write_function("pass") + "s")
    with pytest.raises(CommandError, match="could not be imported: SyntaxError"):
        run_score(write_function("return ("))
    with pytest.raises(CommandError, match=r"should be python:FILE\.py:FUNCTION"):
        run_score("python:score")


def test_function_from_shell_is_never_run_by_worker(run_score, write_function, tmp_path):
    marker = tmp_path / "imported"
    reference = write_function("return [1] * len(images)", f"open({str(marker)!r}, 'w').close()")
    run_score(reference)
    scoring = Scoring.objects.get()
    marker.unlink()
    # A worker is another process, which has imported nothing.
    python_callable._imported_functions.clear()
    scoring.image_set.mark_changed()
    requeue_outdated_scorings(scoring.image_set.project)
    assert Job.objects.get().state == "done"
    retry_job(scoring.job, ["done"])
    run_job_chunk(scoring.job_id)
    assert "runs only from its user's own shell" in Job.objects.get().error
    with pytest.raises(InputError, match="runs only from the shell"):
        register_named_model(scoring.image_set.project, reference)
    assert not marker.exists()


def test_installed_entry_point_is_run_by_worker_and_not_by_request(project, image_set, write_function, tmp_path):
    write_function("return [image.width for image in images]")
    metadata = tmp_path / "lab_scorer-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: lab-scorer\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[faceaudit.scorers]\nwidth = lab_scorer:score\n")
    sys.path.append(str(tmp_path))
    scoring = request_scoring(image_set, register_named_model(project, "plugin:width"))
    assert "lab_scorer" not in sys.modules
    run_job_chunk(scoring.job_id)
    assert list(get_scores_dataframe(Scoring.objects.get())["score"]) == [64] * 6
    write_function("return [image.height for image in images]")
    assert register_named_model(project, "plugin:width") != scoring.checkpoint
    with pytest.raises(InputError, match=r"plugin:other is not installed\. Installed scorers: plugin:width"):
        register_named_model(project, "plugin:other")


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9))
def test_run_isolating_errors_yields_results_before_first_failure(divisors):
    names, results = [f"image {index}" for index in range(len(divisors))], []
    steps = run_isolating_errors(lambda batch: [12 // divisor for divisor in batch], divisors, names, "model")
    failure_index = [*divisors, 0].index(0)
    if 0 in divisors:
        with pytest.raises(InputError, match=f"failed on image {failure_index}:"):
            results.extend(steps)
    else:
        results.extend(steps)
    assert results == [12 // divisor for divisor in divisors[:failure_index]]
