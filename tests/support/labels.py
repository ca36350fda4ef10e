"""Running the `labels` command on a ratings file."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from annotation.importers.options import parse_column_rules
from annotation.importers.parser import read_ratings
from annotation.recoding import parse_value_map
from tests.support.helpers import make_named_file, run_command


class LabelsResult(NamedTuple):
    # The written CSV file, indexed by image.
    labels: pd.DataFrame
    output: str


def run_labels_command(directory, ratings, *options):
    """`ratings` is a path, or text that is written to a file in `directory`."""
    ratings_path = ratings
    if not isinstance(ratings, Path):
        ratings_path = directory / "ratings.csv"
        ratings_path.write_text(ratings)
    output = run_command("labels", ratings_path, *options, "--out", directory / "labels.csv")
    return LabelsResult(pd.read_csv(directory / "labels.csv", dtype={"image": str}).set_index("image"), output)


def read_ratings_text(text, *column_rules, values=(), **fields):
    """Parse CSV `text` without the database. `fields` are those of `ImportOptions`."""
    return read_ratings(make_named_file(text), parse_column_rules(column_rules), parse_value_map(values), **fields)


def list_answers(file):
    """Return the sorted (image, rater, question, value) tuples of a `RatingsFile`, without empty cells."""
    rows = file.answers.dropna(subset="value")[["image", "rater", "question", "value"]]
    return sorted(rows.itertuples(index=False, name=None))
