"""Replicates Grissom et al. (2024) from its public tables, through the commands."""

import re

import pandas as pd
import pytest

from tests.support.helpers import SHARED_DATA_DIRECTORY, run_command

pytestmark = [pytest.mark.shared, pytest.mark.django_db]
DATA_DIRECTORY = SHARED_DATA_DIRECTORY / "grissom-2024"
GROUP_COLUMNS = ["image=fullstimname", "race=stim.race", "gender=stim.gen", "hair_category=hairlength"]
SCALE_COLUMNS = [
    "skin_tone=SkintoneMean",
    "hair_length=HairMean",
    "masculinity=MasculinityMean",
    "femininity=FemininityMean",
    "afrocentricity=AfrocentricMean",
    "asiocentricity=AsiocentricMean",
    "eurocentricity=EurocentricMean",
]
# {model: (file name, column mapping)}
STUDY_2_TABLES = {
    "colour": ("Study2_GoogleFaces_full_unbalanced.csv", GROUP_COLUMNS),
    "ratings": ("Study2_unbalanced_aggregated.csv", GROUP_COLUMNS + SCALE_COLUMNS),
}


def build_table_flags(model):
    file_name, columns = STUDY_2_TABLES[model]
    return ["--table", DATA_DIRECTORY / file_name, *(f"--column={column}" for column in columns)]


@pytest.mark.parametrize("priors", ["scaled", "paper"])
@pytest.mark.parametrize("model", STUDY_2_TABLES)
def test_audit_of_study_2_tables_gives_expected_posteriors(run_audit_command, output_directory, model, priors):
    summary = run_audit_command(*build_table_flags(model), "--priors", priors)
    expected = pd.read_csv(DATA_DIRECTORY / "expected_posteriors.csv").set_index("parameter")
    expected = expected[(expected["model"] == model) & (expected["priors"] == priors)]
    posteriors = pd.read_csv(output_directory / "posteriors.csv", index_col=["model", "parameter"])
    actual = posteriors.loc[model].loc[expected.index]
    assert len(actual) >= 5
    assert ((actual["mean"] - expected["mean"]).abs() < 0.1 * expected["sd"]).all()
    assert ((actual["sd"] / expected["sd"] - 1).abs() < 0.1).all()
    assert summary["divergences"] == 0
    # In these tables, many images have the score of another image.
    assert "joined to the wrong images" in summary["findings"][0]
    assert not re.search("perceived as|labelled as|hair|skin tone", " ".join(summary["findings"]))


def test_audit_with_paper_priors_matches_published_means_trees_and_slopes(run_audit_command, output_directory):
    summary = run_audit_command(*build_table_flags("ratings"), "--priors", "paper")
    intersections = pd.read_csv(output_directory / "groups.csv").dropna()
    men = intersections.query("gender == 'man'").sort_values(["race", "hair_category"])
    assert list(men["mean"]) == pytest.approx([141.15, 153.89, 124.77, 145.83, 142.60, 164.49], abs=0.005)
    # An independent run gave 195 of 200 samples. That count has a standard error of 2.2.
    assert summary["tree_roots"]["red"] == pytest.approx(195, abs=4)
    assert list(pd.read_csv(output_directory / "figures/trees.csv").query("depth == 0")["feature"]) == ["red", "red"]
    slopes = pd.read_csv(output_directory / "posteriors.csv", index_col="parameter")["mean"]
    assert slopes["hair_length"] == pytest.approx(-2.6, abs=0.1)
    assert slopes["skin_tone"] < 0


def test_labels_of_paper_ratings_gives_expected_filter_counts(output_directory):
    def run_labels_command(*options):
        columns = "--column", "skin_tone=Skintone", "--column", "hair_length=Hair"
        run_command(
            "labels", DATA_DIRECTORY / "all_face_data.csv", *columns, *options, "--out", output_directory / "labels.csv"
        )
        return pd.read_csv(output_directory / "labels.csv", index_col="image")

    labels = run_labels_command()
    kept = labels[labels["status"] == "kept"]
    assert labels["status"].value_counts().to_dict() == {"kept": 2329, "low_agreement": 321, "too_few_ratings": 295}
    assert (3 * kept["votes"] == 2 * kept["answers"]).sum() == 127
    assert list(kept["race"].value_counts().items())[:3] == [("black", 919), ("white", 857), ("asian", 531)]
    assert (~kept["race"].isin(["black", "white", "asian"])).sum() == 22
    searched_images = labels[(labels["answers"] >= 3) & ~labels.index.str.match("top|bot")]
    kept_fractions = searched_images["status"].eq("kept").groupby(searched_images.index.str[0]).mean()
    assert list(kept_fractions[["a", "b", "w"]]) == pytest.approx([0.787, 0.936, 0.924], abs=0.0005)
    means = pd.read_csv(DATA_DIRECTORY / "Study2_unbalanced_aggregated.csv", index_col="fullstimname", low_memory=False)
    assert (
        labels.loc["aml10.png", ["skin_tone", "hair_length"]].tolist()
        == means.loc["aml10.png", ["SkintoneMean", "HairMean"]].tolist()
    )
    merged_counts = run_labels_command("--value", "race:pacific_islander=asian")["status"].value_counts()
    assert (merged_counts["kept"], merged_counts["low_agreement"]) == (2406, 244)


def test_audit_of_paper_ratings_reports_threefold_removal_rate_of_one_group(run_audit_command, output_directory):
    faces = pd.read_csv(
        DATA_DIRECTORY / "all_face_data.csv", usecols=["image", "discriminator_score"], index_col="image"
    )
    faces = faces[~faces.index.str.match("top|bot")]
    table = faces.assign(race=faces.index.str[0].map({"a": "asian", "b": "black", "w": "white"}))
    summary = run_audit_command("--ratings", DATA_DIRECTORY / "all_face_data.csv", "--draws", 500, table=table)
    rates = pd.read_csv(output_directory / "filter.csv").query("by == 'race'")
    assert rates["count"].sum() == pd.read_csv(output_directory / "labels.csv")["status"].str.match("low|label").sum()
    assert list(rates.query("status == 'low_agreement'")["share"]) == pytest.approx(
        [1 - 0.787, 1 - 0.936, 1 - 0.924], abs=0.0005
    )
    assert re.search(r"agreement: 21% of \d+ faces listed as Asian, but 6% of", " ".join(summary["findings"]))


def test_audit_of_rated_extremes_counts_races_at_each_end(run_audit_command, output_directory, tmp_path):
    header, *rows = (DATA_DIRECTORY / "all_face_data.csv").read_text().splitlines()
    (tmp_path / "extremes.csv").write_text(
        "\n".join([header, *(row for row in rows if row.startswith(("top", "bot")))])
    )
    run_audit_command("--table", tmp_path / "extremes.csv", "--ratings", tmp_path / "extremes.csv", "--draws", 500)
    counts = pd.read_csv(output_directory / "figures/extreme_make_up.csv", index_col="race")
    assert counts["top"][counts["top"] > 0].to_dict() == {
        "white": 72,
        "asian": 24,
        "pacific_islander": 2,
        "undecided": 2,
    }
    bottom = counts["bottom"]
    assert list(bottom[["black", "white", "asian"]]) == [45, 24, 10]
    assert (
        bottom[["pacific_islander", "american_indian", "not_listed"]].sum(),
        bottom[["undecided", "not_rated"]].sum(),
    ) == (9, 12)


def test_audit_of_70000_ffhq_scores_gives_expected_mean_and_line(run_audit_command):
    summary = run_audit_command(
        "--table", DATA_DIRECTORY / "ffhq_scores.csv", "--column=score=scores_rgb", "--column=lightness=luminance"
    )
    assert list(summary["score"].values()) == pytest.approx([154.85, 24.22], abs=0.005)
    line = summary["line"]
    assert (round(line["intercept"], 3), round(line["slope"], 5), round(line["r"], 4)) == (103.568, 0.42741, 0.5026)
