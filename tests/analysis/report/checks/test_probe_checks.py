from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from analysis.options import AnalysisOptions
from analysis.report.checks.base import CheckContext
from analysis.report.checks.probes import check_probes
from analysis.report.checks.regions import check_regions
from analysis.report.inputs import ProbeInputs
from analysis.stats.pipeline import analyse_outcome
from scoring.backends.base import Outcome
from scoring.probes.perturbations import AS_SCORED, PROBES, format_condition
from scoring.probes.regions import REGIONS

PATHS = pd.Index([f"{index}.png" for index in range(60)], name="image")
PROBED_COUNT = 48
# +1 for the probed women, and -1 for the men.
GENDER_SIGNS = np.tile([1, -1], PROBED_COUNT // 2)
REGION_CONDITIONS = [f"{role} {region}" for region in REGIONS for role in ("cover", "control")]


def build_context(changes, *, strata=None, omitted=(), persons=None, has_landmark_model=True):
    """`changes` is {condition: its change in SDs}. Other conditions change nothing, and `omitted` ones were not run."""
    scores = pd.Series(np.random.default_rng(0).normal(size=len(PATHS)), PATHS)
    rows = pd.DataFrame({"score": scores / scores.std(), "gender": ["woman", "man"] * 30})
    rows["race"] = ["white", "white", "black", "black"] * 15
    if persons is not None:
        rows["person"] = persons
    conditions = [format_condition(key, dose) for key, probe in PROBES.items() for dose in probe.doses]
    probed_scores = rows["score"].head(PROBED_COUNT)
    probe_scores = pd.DataFrame(
        {name: probed_scores + changes.get(name, 0) for name in (AS_SCORED, *conditions, *REGION_CONDITIONS)}
    )
    probes = ProbeInputs(
        seed=0,
        strata=strata,
        scores={"score": probe_scores.drop(columns=list(omitted))},
        control_labels={},
        variant_labels={},
        variant_notes=[],
        load_images=lambda *arguments: {},
    )
    options = AnalysisOptions()
    inputs = SimpleNamespace(probes=probes, options=options, has_landmark_model=has_landmark_model)
    return CheckContext(inputs, analyse_outcome(rows, options, Outcome(), [Outcome()], {}))


def test_check_probes_summary_leads_with_largest_effect_and_names_opposite_groups():
    changes = {f"red {dose:+}": dose / 50 for dose in (-30, -15, 15, 30)}
    changes |= {f"exposure {dose:+g}": 0.3 * dose for dose in (-1, -0.5, 0.5, 1)}
    changes |= {"greyscale": -1.5, "mirror": 0.4 * GENDER_SIGNS}
    assert check_probes(build_context(changes)).summary == (
        "The largest change in the same image's score is −1.50 SD for greyscale, followed by +0.20 SD for 10 more red "
        "(+0.60 for 30) and +0.30 SD for a stop more light. Groups move in opposite directions: mirroring gives "
        "+0.40 SD in faces labelled as women but −0.40 SD in faces labelled as men."
    )


@pytest.mark.parametrize(
    ("strata", "expected_design"),
    [
        (["race"], "drawn evenly over race with seed 0"),
        ([], "drawn at random with seed 0"),
        (None, "drawn with seed 0"),
    ],
)
def test_check_probes_method_describes_sample_as_drawn_not_by_report_factors(strata, expected_design):
    method = check_probes(build_context({}, strata=strata, omitted=["face", "background"])).method
    assert method.startswith(f"A sample of 48 images, {expected_design},")
    assert "masking" not in method


def test_probe_checks_with_repeated_people_use_person_as_unit():
    # Four people with 12 images each: significant over images, but not over people.
    changes = np.repeat([0.2, 0.4, 1.0, 2.4], 12)
    changes_by_condition = {"mirror": changes, "cover nose": changes}
    independent = build_context(changes_by_condition)
    repeated = build_context(changes_by_condition, persons=np.arange(60) // 12)
    assert "for mirroring" in check_probes(independent).summary
    assert check_probes(repeated).summary.startswith("No probe is established")
    assert "reads the nose" in check_regions(independent).summary
    check = check_regions(repeated)
    assert check.summary.startswith("No region is established")
    assert "48 images of 4 people" in check.method


def test_check_regions_counts_opposite_changes_and_discounts_control():
    changes = {"cover hair": 0.8 * GENDER_SIGNS, "cover eyes": -0.5, "control eyes": 0.1}
    changes |= {"cover nose": 0.7, "control nose": 0.7, "control mouth": -1.0}
    check = check_regions(build_context(changes))
    assert check.summary == (
        "The model reads the hair most: a cover there moves the score by 0.80 SD, against 0.00 SD for a control patch "
        "of the same area. It also reads the eyes (0.50 against 0.10). Groups move in opposite directions: covering "
        "the hair gives +0.80 SD in faces labelled as women but −0.80 SD in faces labelled as men."
    )
    figure, data = check.plots[0].draw()
    assert list(data["group"].unique()) == ["All images", "Black", "White", "Men", "Women"]
    men_labels = [text.get_text() for text in figure.axes[3].texts]
    assert men_labels == ["Eyes 0.40 ↓", "Nose 0.00", "Mouth −1.00", "Jaw 0.00", "Hair 0.80 ↓"]


def test_check_regions_with_some_images_lacking_landmarks_counts_them():
    has_no_landmarks = np.where(np.arange(PROBED_COUNT) < 5, np.nan, 0)
    changes = dict.fromkeys(["face", "background", *REGION_CONDITIONS], has_no_landmarks)
    summary = check_regions(build_context(changes, omitted=["cover hair", "control hair"])).summary
    assert "leaves out 5 of the 48 probed images, for which no landmarks were found" in summary
    assert summary.endswith("no room to cover, with a control, the hair in 43 images.")


@pytest.mark.parametrize(
    ("omitted_masks", "has_landmark_model", "expected_text"),
    [
        (["face", "background"], True, "0 of the 48 probed images had them"),
        (["face", "background"], False, "dlib's landmark model"),
        ([], True, "earlier release"),
    ],
)
def test_check_regions_without_covers_names_cause(omitted_masks, has_landmark_model, expected_text):
    context = build_context({}, omitted=omitted_masks + REGION_CONDITIONS, has_landmark_model=has_landmark_model)
    assert expected_text in check_regions(context).summary
