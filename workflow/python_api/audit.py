"""`faceaudit.run_audit`."""

import operator
from collections.abc import Mapping
from dataclasses import asdict
from typing import Literal

import pandas as pd
from PIL import Image

from analysis.options import AnalysisOptions, build_options
from analysis.provenance_format import (
    assemble_provenance,
    describe_file,
    describe_images,
    describe_imported_scorer,
    select_caveats,
)
from analysis.report.analyses import analyse_outcomes
from analysis.report.derived_outcomes import apply_outcome_options
from analysis.report.inputs import AuditTable, ReportInputs
from analysis.services.stated_groups import describe_abbreviations, describe_similar_groups
from analysis.services.table_parsing import TableFile, has_perceived_header
from analysis.services.table_reading import read_image_table
from analysis.table_description import validate_description
from analysis.table_joining import apply_stated_statuses, get_label_sources, join_table, mark_stated_duplicates
from annotation.questions import GROUP_KEYS
from annotation.recoding import parse_scale_ranges
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.label_sources import PERCEIVED, UNSPECIFIED
from faceaudit.tables.reader import parse_column_mapping
from scoring.backends.base import DEFAULT_OUTCOME, Outcome, ScorerDescription
from scoring.score_columns import create_scores_export, format_scores, select_imported_scores
from scoring.scorer_names import format_table_scorer_name
from workflow.python_api.arguments import (
    PathArgument,
    Ranges,
    Recodings,
    Texts,
    build_read_options,
    build_value_map,
    format_header_rules,
    format_range_rules,
    format_value,
    list_texts,
    resolve_table_argument,
)
from workflow.python_api.messages import emit_warnings, translate_errors
from workflow.python_api.result import AuditResult

DEFAULT_TABLE_NAME = "a data frame"
MAX_LISTED_COLUMNS = 20


def run_audit(
    table: pd.DataFrame | PathArgument,
    *,
    outcomes: Texts = (),
    groups: Texts = (),
    person: str | None = None,
    baselines: Mapping[str, object] | None = None,
    predictors: Texts = (),
    against: str = "",
    compare: Texts = (),
    true_label: str = "",
    prediction: str = "",
    decision_threshold: float | None = None,
    positive_label: object = None,
    score_type: Literal["auto", "continuous", "binary", "proportion"] = "auto",
    name: str = "",
    score_name: str = "",
    higher_means: str = "",
    label_source: Literal["perceived", "self-reported", "unspecified"] | None = None,
    priors: Literal["scaled", "paper"] = "scaled",
    chains: int = AnalysisOptions.chains,
    draws: int = AnalysisOptions.draws,
    seed: int = 0,
    extremes: int = 0,
    columns: Mapping[str, str] | None = None,
    values: Recodings | None = None,
    scales: Ranges | None = None,
    ignore_columns: Texts = (),
    missing: object = (),
    where: Texts = (),
    sheets: Texts = (),
) -> AuditResult:
    """Compare outcomes between groups, as `faceaudit audit --table` does. It writes no file.

    Args:
        table: A data frame or a file, with a row per image. A named index is read as a column.
        outcomes: The numeric or two-level columns to audit. Default: `score`.
        groups: The columns whose levels are compared. Default: race, gender and hair.
        person: The column that names the person shown. Images that share it are not independent.
        baselines: The level that is subtracted from a group column's others, such as {"gender": "man"}.
        predictors: The regressions' predictors. Default: the colour channels, and the paper's rated scales.
        against: The column that scores are plotted against. Default: luminance.
        compare: Columns with other models' scores.
        true_label: With this column, the outcomes are accuracy and error rates.
        prediction: The column that is compared with `true_label`. Default: `score`.
        decision_threshold: A prediction or an outcome of at least this value counts as positive.
        positive_label: The value of `true_label`, or of a text outcome, that counts as positive.
        score_type: It selects the intervals.
        name: What the report calls `table`.
        score_name: What the column `score` measures.
        higher_means: What a higher `score` means.
        label_source: Who assigned the groups.
        priors: The scale on which the regressions' priors apply.
        chains: The number of MCMC chains.
        draws: The number of draws per chain.
        seed: For the samplers and the random samples.
        extremes: The number of images at each extreme. Default: 100, or a quarter of a set of under 200.
        columns: The header for a key, such as {"score": "logit", "race": "Ethnicity"}.
        values: Recodings, such as {"gender": {1: "woman", 2: "man"}}.
        scales: The range of a scale that is rescaled to 1 to 7, such as {"skin_tone": (0, 100)}.
        ignore_columns: Headers to leave out.
        missing: Values that mean no value.
        where: Row filters, such as "split=test".
        sheets: The sheets to read of a workbook.

    Raises:
        InputError: If the table or an argument is invalid.
    """
    source = resolve_table_argument(table, "table")
    with translate_errors():
        options = build_options(
            {
                "outcomes": list_texts(outcomes),
                "groups": list_texts(groups),
                "baselines": {key: format_value(level) for key, level in (baselines or {}).items()},
                "predictors": list_texts(predictors),
                "against": against,
                "compare": list_texts(compare),
                "true_label": true_label,
                "prediction": prediction,
                "decision_threshold": format_value(decision_threshold),
                "positive_label": format_value(positive_label),
                "score_type": score_type,
                "priors": priors,
                "chains": operator.index(chains),
                "draws": operator.index(draws),
                "seed": operator.index(seed),
                "extremes": operator.index(extremes),
            }
        )
        column_rules = format_header_rules(columns) + format_header_rules({"person": list_texts(person)})
        file = read_image_table(
            source,
            parse_column_mapping(column_rules),
            build_value_map(values),
            parse_scale_ranges(format_range_rules(scales)),
            build_read_options(ignore_columns, missing, where, sheets),
        )
        inputs = _build_inputs(
            file,
            name or (DEFAULT_TABLE_NAME if isinstance(source, pd.DataFrame) else file.name),
            file.resolve_column_names(options, has_model=False),
            label_source or (PERCEIVED if has_perceived_header(file.raw_table) else UNSPECIFIED),
            score_name.strip(),
            higher_means.strip(),
        )
        emit_warnings([*file.mapping.notes, *_list_group_notes(file, inputs.audit.rows)])
        return AuditResult(inputs, list(analyse_outcomes(inputs)), file.mapping)


def _build_inputs(
    file: TableFile, name: str, options: AnalysisOptions, label_source: str, score_name: str, higher_means: str
) -> ReportInputs:
    table_values = file.rows.set_index("image").infer_objects()
    has_scores = "score" in table_values and bool(table_values["score"].notna().any())
    if not (has_scores or options.outcomes or options.prediction):
        raise InputError(
            f"{file.name} has no values in a column `score`. Name the columns to audit with `outcomes`. Its columns "
            f"are {format_truncated_list(file.raw_table.headers.values(), MAX_LISTED_COLUMNS)}."
        )
    validate_description(file.name, label_source, score_name, higher_means, has_scores)
    outcome = Outcome(score_name or DEFAULT_OUTCOME, "", higher_means)
    description = ScorerDescription([outcome])
    scorer_name = format_table_scorer_name(name, has_scores)
    scores = select_imported_scores(table_values, outcome)
    # In path order, as from the database, so that seeded samples do not depend on the order of the rows.
    audit = _build_audit_table(scores.sort_index(), table_values, file, label_source)
    exports = {}
    if has_scores:
        formatted_scores = format_scores(scores.dropna(subset="score"), description, scorer_name)
        exports["scores.csv"] = create_scores_export(formatted_scores, description).to_bytes()
    table_provenance = describe_file(name, file.sha256)
    provenance = assemble_provenance(
        audit,
        images=describe_images(name, ((path, "") for path in table_values.index.tolist()), has_files=False),
        scorer=describe_imported_scorer(scorer_name, table_provenance, [outcome]),
        table=table_provenance,
        merges=file.value_map,
        options=asdict(options),
    )
    inputs = ReportInputs(
        options=options,
        audit=audit,
        description=description,
        framing=None,
        has_files=False,
        has_landmark_model=False,
        face_counts=pd.Series(dtype=float),
        is_face_cut=pd.Series(dtype=bool),
        ratings=None,
        probes=None,
        comparison_scores={outcome.name: []},
        caveats=select_caveats(audit.rows, has_imported_scores=True),
        provenance=provenance,
        exports=exports,
        load_thumbnails=_load_no_thumbnails,
    )
    return apply_outcome_options(inputs)


def _build_audit_table(
    scores: pd.DataFrame, table_values: pd.DataFrame, file: TableFile, label_source: str
) -> AuditTable:
    rows, origins, stated_statuses, stated_originals = join_table(scores, table_values, file.value_map, scores.columns)
    if stated_statuses is not None:
        rows = apply_stated_statuses(rows, stated_statuses)
    if stated_originals is not None:
        rows = mark_stated_duplicates(rows, stated_originals)
    return AuditTable(rows, None, origins, pd.DataFrame(), get_label_sources(origins, label_source))


def _list_group_notes(file: TableFile, rows: pd.DataFrame) -> list[str]:
    notes = []
    for key in GROUP_KEYS:
        if key in file.raw_table.cells and key in rows:
            notes += describe_abbreviations(file.raw_table, key, file.value_map)
            notes += describe_similar_groups(key, rows[key].value_counts().index.tolist())
    return notes


def _load_no_thumbnails(paths: list[str]) -> dict[str, Image.Image]:
    return {}
