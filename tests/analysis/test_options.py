"""Tests of the report options, and of the flags and API fields that derive from them."""

from argparse import ArgumentParser
from dataclasses import asdict

import pytest

from analysis.management.base import add_report_arguments, parse_report_options
from analysis.options import DEFAULT_PROBE_IMAGES, AnalysisOptions, build_options
from faceaudit.exceptions import InputError
from workflow.api.views.reports import ReportCreateSerializer

# Every option that can be combined with the others differs from its default.
CUSTOM_OPTIONS = AnalysisOptions(
    priors="paper",
    chains=3,
    draws=150,
    seed=7,
    groups=["site", "race"],
    baselines={"race": "Black"},
    predictors=["age"],
    against="red",
    extremes=5,
    compare=["other"],
    probes=9,
    skin_images=0,
    faces=False,
    ranked_faces=True,
)


def parse_flags(command_line):
    parser = ArgumentParser()
    add_report_arguments(parser)
    return parse_report_options(parser.parse_args(command_line.split()))


def parse_api_fields(data):
    serializer = ReportCreateSerializer(data=data, partial=True)
    serializer.is_valid(raise_exception=True)
    return build_options(serializer.validated_data)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("", AnalysisOptions()),
        ("--probes", AnalysisOptions(probes=DEFAULT_PROBE_IMAGES)),
        ("--probes --probe-images 0", AnalysisOptions()),
        (
            "--priors paper --chains 3 --draws 150 --seed 7 --group site --group race --baseline race=Black "
            "--predictor age --against red --extremes 5 --compare-column other --probe-images 9 --skin-images 0 "
            "--no-faces --ranked-faces",
            CUSTOM_OPTIONS,
        ),
    ],
)
def test_parse_report_options_with_flags_sets_their_options(command_line, expected):
    assert parse_flags(command_line) == expected


def test_report_create_serializer_with_every_option_sets_them_all():
    assert parse_api_fields({}) == AnalysisOptions()
    assert parse_api_fields(asdict(CUSTOM_OPTIONS)) == CUSTOM_OPTIONS


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"priors": "flat"}, r"\(--priors\) must be scaled or paper, not “flat”"),
        ({"chains": 65}, r"“MCMC chains” \(--chains\) must be from 2 to 64, not 65"),
        ({"draws": 99}, "must be at least 100, not 99"),
        ({"chains": 4, "draws": 500_001}, "exceed the limit of 2,000,000 draws"),
        ({"seed": 2**31}, "must be from 0 to 2,147,483,647"),
        ({"groups": list("abcdefg")}, "takes at most 6 columns, not 7"),
        ({"extremes": -1}, "must be at least 1, not -1"),
        ({"probes": 3}, "must be from 4 to 5,000, not 3"),
        ({"skin_images": -1}, "must be at least 0, not -1"),
    ],
)
def test_analysis_options_outside_limits_raises_input_error(values, message):
    with pytest.raises(InputError, match=message):
        AnalysisOptions(**values)


def test_parse_report_options_with_baseline_without_level_raises_input_error():
    with pytest.raises(InputError, match="“race=” should be KEY=LEVEL"):
        parse_flags("--baseline race=")
