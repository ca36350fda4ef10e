"""`faceaudit.run_audit` and its result, on simulated tables."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import faceaudit


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    site = np.repeat(["north", "south"], 30)
    person_means = rng.normal(size=30).repeat(2) + 2 * (site == "south")
    return pd.DataFrame({"quality": person_means + rng.normal(0, 0.1, 60), "site": site, "who": np.arange(60) // 2})


def run_site_audit(table, **options):
    return faceaudit.run_audit(table, outcomes="quality", groups="site", baselines={"site": "north"}, **options)


def test_run_audit_planted_gap_equals_difference_of_means_and_leaves_table_unchanged(table):
    original = table.copy()

    result = run_site_audit(table, person="who")

    means = table.groupby("site")["quality"].mean()
    (gap,) = result.gaps.itertuples()
    assert (gap.outcome, gap.level, gap.finding) == ("quality", "south", True)
    assert gap.mean == pytest.approx(means["south"] - means["north"])
    assert result.summary["counts"]["people"] == 30
    assert result.posteriors.empty
    assert "south" in result.findings[0].lower()
    pd.testing.assert_frame_equal(table, original)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).gaps, result.gaps)


def test_run_audit_labels_and_duplicates_counts_only_kept_originals(table):
    table.index = pd.Index([f"{number}.png" for number in range(60)], name="image")
    table["status"] = ["low_agreement"] * 5 + ["kept"] * 55
    table["duplicate_of"] = [None] * 58 + ["40.png"] * 2

    counts = run_site_audit(table).summary["counts"]

    assert (counts["images"], counts["scored"], counts["kept"]) == (60, 58, 53)


def test_run_audit_true_label_with_threshold_gives_error_rates(table):
    table["truth"] = np.arange(60) % 2 == 0

    result = faceaudit.run_audit(
        table, groups="site", true_label="truth", prediction="quality", decision_threshold=1.0, positive_label=True
    )

    groups = result.tables["groups"].query("outcome == 'false positive rate'").set_index("site")
    negatives = table[~table["truth"]]
    assert groups["mean"].to_dict() == pytest.approx(
        negatives["quality"].ge(1).groupby(negatives["site"]).mean().to_dict()
    )


def test_result_draws_figures_on_request_without_changing_rc_params(table, monkeypatch):
    figures = []
    initialize_figure = Figure.__init__

    def record_figure(figure, **options):
        figures.append(figure)
        initialize_figure(figure, **options)

    monkeypatch.setattr(Figure, "__init__", record_figure)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        expected_parameters = matplotlib.rcParams.copy()
        result = run_site_audit(table.assign(simulated=True))
        assert "gaps" in result.figures
        assert set(result.gaps["caveat"]) == {"Simulated data"}
        assert figures == []

        figure = result.figures["gaps"]

        assert matplotlib.rcParams.copy() == expected_parameters
    assert figures == [figure]
    assert figure.get_suptitle().startswith("Simulated data")
    assert figure.axes[0].get_facecolor() == (1, 1, 1, 1)


@pytest.mark.print_quality
def test_result_figure_saved_as_pdf_has_no_type_3_font(table, tmp_path):
    run_site_audit(table).figures["gaps"].savefig(tmp_path / "gaps.pdf")

    content = (tmp_path / "gaps.pdf").read_bytes()
    assert b"/CIDFontType2" in content
    assert b"/Type3" not in content


def test_result_html_escapes_group_names(table):
    html = faceaudit.run_audit(table.replace({"south": "<img>"}), outcomes="quality", groups="site")._repr_html_()

    assert "&lt;img&gt;" in html
    assert "<img>" not in html


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({}, "Name the columns to audit with `outcomes`. Its columns are .*quality"),
        ({"outcomes": "quality", "chains": 1}, "^chains must be from 2 to 64"),
        ({"prediction": "quality"}, "^prediction needs true_label"),
        ({"outcomes": "quality", "groups": "country"}, "no single column “country”"),
        ({"outcomes": "quality", "person": "name"}, "“name”"),
        ({"outcomes": "quality", "score_name": "q"}, r"`score_name`.* columns=\{'score': 'HEADER'\}"),
        ({"outcomes": "quality", "label_source": "guessed"}, "label_source is “guessed”"),
    ],
)
def test_run_audit_invalid_argument_names_python_parameter(table, options, expected_message):
    with pytest.raises(faceaudit.InputError, match=expected_message) as error:
        faceaudit.run_audit(table, **options)

    assert "--" not in str(error.value)
