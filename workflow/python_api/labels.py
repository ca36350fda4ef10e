"""`faceaudit.compute_labels`."""

from collections.abc import Mapping
from dataclasses import fields
from fractions import Fraction
from pathlib import Path

import pandas as pd

from annotation.agreement.consensus import compute_image_labels
from annotation.agreement.rule import AgreementRule, parse_threshold, resolve_filter_key
from annotation.group_rules import apply_group_rules, parse_group_rules
from annotation.imported_trials import build_counted_ratings
from annotation.importers.face_mapping import read_face_mapping
from annotation.importers.label_checks import validate_label_settings, validate_value_map_keys
from annotation.importers.options import ImportOptions, parse_column_rules, parse_slider_ranges
from annotation.importers.parser import RatingsFile, read_ratings, read_ratings_dataframe
from annotation.recoding import parse_scale_ranges, recode_values
from faceaudit.exceptions import InputError
from faceaudit.tables.path_matching import reject_confusable_names
from workflow.python_api.arguments import (
    PathArgument,
    Ranges,
    Recodings,
    Texts,
    build_read_options,
    build_value_map,
    format_header_rules,
    format_range_rules,
    list_texts,
    resolve_table_argument,
)
from workflow.python_api.messages import emit_warnings, translate_errors, translate_flags

# A float threshold is read as the nearest fraction with at most this denominator, so that 2 / 3 is exact.
MAX_FLOAT_DENOMINATOR = 10_000


def compute_labels(
    ratings: pd.DataFrame | PathArgument,
    *,
    threshold: float | Fraction | str = "2/3",
    min_answers: int = 3,
    filter_question: str = "",
    highest: Texts = (),
    cuts: Texts = (),
    columns: Mapping[str, Texts] | None = None,
    values: Recodings | None = None,
    scales: Ranges | None = None,
    sliders: Ranges | None = None,
    votes: Mapping[str, Texts] | None = None,
    faces: PathArgument | None = None,
    ignore_columns: Texts = (),
    missing: object = (),
    where: Texts = (),
    sheets: Texts = (),
) -> pd.DataFrame:
    """Apply the agreement filter to individual ratings, as the `labels` command does.

    Args:
        ratings: A data frame or a file, in any layout of docs/ratings.md.
        threshold: The fraction of an image's answers that must agree.
        min_answers: The number of answers that an image needs.
        filter_question: The question on which raters must agree, or "none". Default: race, if it was asked.
        highest: Rules that group each image by its highest mean, such as "race=asian,black,white".
        cuts: Rules that group each image by one mean, such as "gender=masculine:woman,50,man".
        columns: The header for a role or a question, such as {"image": "stimulus"}.
        values: Recodings, such as {"race": {"pacific_islander": "asian"}}.
        scales: The range of a scale that is rescaled to 1 to 7, such as {"skin_tone": (0, 100)}.
        sliders: The range of a question whose numbers are kept as they are.
        votes: The columns that count votes, where * is the option, such as {"race": "n_*"}.
        faces: A file that maps a survey's faces to images.
        ignore_columns: Headers to leave out.
        missing: Values that mean no answer.
        where: Row filters, such as "block=main".
        sheets: The sheets to read of a workbook.

    Returns:
        A row per image, indexed by `image`, with the columns of labels.csv. `attrs["mapping"]` says how each column
        of `ratings` was read.

    Raises:
        InputError: If the ratings or an argument are invalid.
    """
    source = resolve_table_argument(ratings, "ratings")
    with translate_errors():
        if min_answers < 1:
            raise InputError(f"min_answers must be at least 1, not {min_answers}.")
        if isinstance(threshold, float):
            threshold = Fraction(threshold).limit_denominator(MAX_FLOAT_DENOMINATOR)
        rule = AgreementRule(parse_threshold(str(threshold)), min_answers)
        group_rules = parse_group_rules(list_texts(highest), list_texts(cuts))
        value_map = build_value_map(values)
        options = ImportOptions(
            column_mapping=parse_column_rules(format_header_rules(columns)),
            value_map=value_map,
            scale_ranges=parse_scale_ranges(format_range_rules(scales)),
            slider_ranges=parse_slider_ranges(format_range_rules(sliders)),
            vote_columns=parse_column_rules(format_header_rules(votes)),
            face_mapping=read_face_mapping(Path(faces).expanduser()) if faces else {},
            read_options=build_read_options(ignore_columns, missing, where, sheets),
        )
        file = _read_source(source, options)
        validate_label_settings(file, min_answers, filter_question, group_rules)
        validate_value_map_keys(file, value_map, group_rules)
        images = file.answers["image"]
        reject_confusable_names(images.unique(), file.name)
        labels = compute_image_labels(
            recode_values(build_counted_ratings(file), value_map),
            sorted(images.unique()),
            file.questions,
            rule,
            resolve_filter_key(filter_question, file.questions),
            removed=images[file.answers["removed"]].unique(),
        )
        labels = apply_group_rules(labels, group_rules, value_map)
    emit_warnings(file.mapping.notes)
    if file.simulated:
        labels["simulated"] = True
    labels.attrs["mapping"] = translate_flags("\n".join(file.mapping.format_lines()))
    return labels


def _read_source(source: pd.DataFrame | Path, options: ImportOptions) -> RatingsFile:
    if isinstance(source, pd.DataFrame):
        return read_ratings_dataframe(source, options)
    return read_ratings(source, **{field.name: getattr(options, field.name) for field in fields(options)})
