"""Checks that parsed answers are ratings of images, before anything is stored."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from annotation.aliases import get_question_key
from annotation.importers.base import (
    ATTRIBUTE_REASON,
    BUTTON_REASON,
    NON_RATING_KEYS,
    Extraction,
    PreparedTable,
    build_question_name_value,
    contains_race_options,
    format_headers,
    format_option,
    list_question_names,
)
from annotation.importers.identical_parts import check_identical_parts
from annotation.importers.long_table import LongTable, ParsedQuestion
from annotation.importers.names import has_image_extension, is_bookkeeping_header, split_words
from annotation.importers.options import ImportOptions
from annotation.importers.question_texts import check_question_texts
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.mapping import UnknownValuesError
from faceaudit.tables.parsing import BOOLEAN_VALUES

# The share of the names that must be image files for any other name to be rejected.
FILE_NAME_SHARE = 0.8
MARKUP_PATTERN = re.compile(r"</?[a-zA-Z][^<>]*>|\n")
# A rater needs this many answers for one repeated value to be evidence.
MIN_CONSTANT_ANSWER_COUNT = 5
CONSTANT_RATER_SHARE = 0.9
# Unanimity is evidence if this many answers agree with an earlier one about their image.
MIN_UNANIMOUS_ANSWER_COUNT = 12
# The share of repeated answers from which the file probably has several questions or conditions.
SYSTEMATIC_REPEAT_SHARE = 0.1
MAX_CONDITION_LEVEL_COUNT = 50
NON_RATING_TRIAL_PATTERN = re.compile(r"(.*_)?(repeat(ed)?|retest|practi[cs]e|training|catch|attention_check)(_.*)?")
EXCLUSION_HEADER_PATTERN = re.compile(r"(.*_)?(exclude|excluded|exclusion)(_.*)?")
# The headers of columns that usually say which question a trial asked.
TASK_HEADER_PATTERN = re.compile(
    r"(.*_)?(trait|dimension|scale|judge?ment|measure|prompt|question)(_(name|type|text))?"
    r"|task(_name)?|trial_type|rating_type|screen_name|zone_name|object_name|display"
)
CONDITION_HEADER_PATTERN = re.compile(r"(.*_)?(condition|cond|group|block|version|survey|study|experiment)(_name)?")
# Captures the stem of a trait that faces are commonly rated on.
TRAIT_PATTERN = re.compile(
    r"(?<![a-z])(trust|domina|attract|competen|warm|intelligen|threat|aggress|masculin|feminin|like?ab|friendl|health"
    r"|honest|approachab|sociab|typical|distinctiv|memorab|babyfac|age(?![a-z]))"
)
ORDER_WORD_PATTERN = re.compile(r"(^|_)(first|second|last|order)(_|$)")
COUNT_HEADER_PATTERN = re.compile(r"n|count|freq|frequency|votes|n_votes|num_votes|vote_count")


@dataclass(frozen=True)
class CheckContext:
    prepared: PreparedTable
    extraction: Extraction
    long_table: LongTable
    options: ImportOptions
    # The columns that have a role, answers or a rater attribute.
    read_columns: Collection[str]

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The included answers that have a value."""
        answers = self.long_table.answers
        is_counted = answers["included"].to_numpy() & answers["value"].notna().to_numpy()
        return answers if is_counted.all() else answers[is_counted]

    @cached_property
    def unread_headers(self) -> dict[str, str]:
        """The header by column, for the unread columns that could distinguish kinds of trial."""
        prepared = self.prepared
        return {
            column: header
            for column, header in prepared.table.headers.items()
            if column not in self.read_columns
            and prepared.unread_reasons.get(column) not in (ATTRIBUTE_REASON, BUTTON_REASON)
            and not is_bookkeeping_header(header)
        }

    def get_cells(self, column: str, answers: pd.DataFrame) -> pd.Series:
        """Return the cell of `column` in the row of each of `answers`."""
        return self.prepared.table.cells[column].loc[answers.index]

    def get_header(self, question: ParsedQuestion) -> str:
        return self.prepared.table.headers[question.columns[0].column]


def check_answers(context: CheckContext) -> list[str]:
    """Raise `InputError` if the answers were probably misread. Return notes on what is only unusual."""
    _check_image_names(context)
    _check_race_question(context)
    _check_unanswered_parts(context)
    _check_pooled_questions(context)
    check_question_texts(context.prepared, context.long_table, context.options)
    _check_zero_based_scales(context)
    _check_trait_conditions(context)
    if "image" in context.prepared.roles:
        _check_trial_kinds(context)
        _check_trial_flags(context)
        _check_unread_counts(context)
        if not context.extraction.has_question_rows:
            _check_unread_raters(context)
            _check_rater_descriptions(context)
            _check_image_descriptions(context)
    # faceaudit's own export holds only answers about faces, even if its raters never varied theirs.
    is_own_export = {"question", "value", "included", "ms"} <= set(context.prepared.table.headers.values())
    if context.extraction.has_question_rows and not is_own_export:
        _check_rater_descriptions(context)
    return [*check_identical_parts(context.prepared.table, context.long_table), *_check_repeats(context)]


def _check_image_names(context: CheckContext) -> None:
    table, roles = context.prepared.table, context.prepared.roles
    names = context.long_table.answers["image"].unique()
    foreign_names = [name for name in names if MARKUP_PATTERN.search(name)]
    other_names = [name for name in names if not has_image_extension(name)]
    if "image" in roles and len(other_names) <= (1 - FILE_NAME_SHARE) * len(names) + 1e-9:
        foreign_names = other_names or foreign_names
    if foreign_names:
        remedy = "If they are images, give their file names with --faces FILE."
        if "image" in roles:
            skip_option = format_option("--where", f"{table.headers[roles['image']]}!={foreign_names[0][:80]}")
            remedy = f"Skip their rows, as in {skip_option}, or name another image column. {remedy}"
        listed_names = format_truncated_list(f"“{name[:80]}”" for name in foreign_names)
        raise InputError(f"The names in {table.name} do not look like one set of images: {listed_names}. {remedy}")


def _check_race_question(context: CheckContext) -> None:
    """Reject a custom question whose options are races, since the filter would not use it."""
    questions = [parsed.question for parsed in context.long_table.questions]
    if any(question.key == "race" for question in questions):
        return
    for question in questions:
        if question.kind == "scale" or question.key in (*PAPER_QUESTIONS_BY_KEY, *NON_RATING_KEYS):
            continue
        counts = context.answers["value"][context.answers["question"] == question.key].value_counts()
        race_count = sum(count for text, count in counts.items() if contains_race_options(pd.Series([text])))
        if race_count > counts.sum() / 2 and not context.options.is_named_question(question.key):
            names = list_question_names(context.prepared, context.extraction)
            name = next(name for name in names if get_question_key(name) == question.key)
            rule = f"--value question:{question.key}"
            remedy = f"If it is, add {rule}=race, and otherwise {rule}={question.key}"
            problem = "has races as answers, so the agreement filter needs to know if it is the question about race"
            table = context.prepared.table
            raise UnknownValuesError(table.name, [build_question_name_value(table, names[name], name, problem, remedy)])


def _check_unanswered_parts(context: CheckContext) -> None:
    """Reject a file or sheet, of several, from which no answer is read. A trial log may end before the first."""
    table, answers = context.prepared.table, context.long_table.answers
    if len(table.parts) < 2 or context.prepared.is_trial_log:
        return
    part_names = table.get_part_names()
    unanswered_names = part_names[~part_names.isin(part_names.loc[answers.index[answers["value"].notna()].unique()])]
    if len(unanswered_names):
        header = context.get_header(context.long_table.questions[0])
        raise InputError(
            f"No answer was read from {format_truncated_list(unanswered_names.unique())}, although the other files "
            f"have answers in “{header}”. Give every file the same headers, or leave out those that have no answers."
        )


def _check_pooled_questions(context: CheckContext) -> None:
    """Reject a pattern that joins two of a survey's questions, which the same raters answered about one face."""
    prepared = context.prepared
    for parsed in context.long_table.questions:
        rules = context.options.question_headers.get(parsed.question.key, ())
        first_columns: dict[str, str] = {}
        for column in parsed.columns if any("*" in rule for rule in rules) else ():
            columns = [first_columns.setdefault(column.face_name, column.column), column.column]
            names = {prepared.survey_columns[key].question_name for key in columns if key in prepared.survey_columns}
            if len(names) > 1 and prepared.table.cells[columns].ne("").all(axis="columns").any():
                raise InputError(
                    f"In {prepared.table.name}, {format_headers(prepared.table, columns)} are different questions "
                    f"about one face, but both are read as {parsed.question.key}. Name only one question's columns."
                )


def _check_zero_based_scales(context: CheckContext) -> None:
    """Reject one of the paper's scales whose answers are button indices, unless its range is stated or evident."""
    prepared, options = context.prepared, context.options
    for question, columns, column_values, _ in context.long_table.questions if prepared.zero_based_rows else ():
        key = question.key
        is_stated = key in (*options.scale_ranges, *options.slider_ranges, *options.value_map)
        if question.kind != "scale" or key not in PAPER_QUESTIONS_BY_KEY or is_stated:
            continue
        for column, values in zip(columns, column_values, strict=True):
            indices = values[values.index.isin(prepared.zero_based_rows.get(column.column, ()))].dropna()
            if len(indices) and indices.max() < question.high:
                raise InputError(
                    f"In {prepared.table.name}, “{prepared.table.headers[column.column]}” runs from {indices.min():g} "
                    f"to {indices.max():g}, but {prepared.platform} numbers buttons and Likert points from 0. For 7 "
                    f"such points, add --scale {key}=0:6. If you renumbered them from 1, add --scale {key}=1:7."
                )


def _check_trait_conditions(context: CheckContext) -> None:
    """Reject an unread column of conditions whose levels name different traits, on which one image was rated."""
    for column, header in context.prepared.table.headers.items():
        if column in context.read_columns or not CONDITION_HEADER_PATTERN.fullmatch(split_words(header)):
            continue
        answers = context.answers
        cells = context.get_cells(column, answers)
        traits = cells.map({text: _extract_trait(text) for text in cells.unique()})
        if traits.groupby([answers["image"].to_numpy(), answers["question"].to_numpy()]).nunique().max() > 1:
            raise _build_condition_error(context, column, "names different traits", cells.value_counts())


def _extract_trait(text: str) -> str | None:
    """Return the stem of the only trait in `text`. A level such as "trust_first" names an order, and has none."""
    words = split_words(text)
    stems = set(TRAIT_PATTERN.findall(words))
    return stems.pop() if len(stems) == 1 and not ORDER_WORD_PATTERN.search(words) else None


def _check_trial_kinds(context: CheckContext) -> None:
    """Reject an unread column that marks some answers as repeats or practice, or as answers to another question."""
    table, answers = context.prepared.table, context.answers
    for column, header in context.unread_headers.items():
        levels = table.cells[column].unique()
        if not 1 < len(levels) <= MAX_CONDITION_LEVEL_COUNT:
            continue
        is_task_header = TASK_HEADER_PATTERN.fullmatch(split_words(header))
        if not is_task_header and not any(NON_RATING_TRIAL_PATTERN.fullmatch(split_words(text)) for text in levels):
            continue
        cells = context.get_cells(column, answers)
        counts = cells.value_counts()
        marked_levels = [text for text in counts.index if NON_RATING_TRIAL_PATTERN.fullmatch(split_words(text))]
        if marked_levels and len(marked_levels) < len(counts) and not any(map(has_image_extension, marked_levels)):
            problem = f"marks some answers as {format_truncated_list(marked_levels)}"
            raise _build_condition_error(context, column, problem, counts.drop(marked_levels))
        keys = [answers["image"].to_numpy(), answers["question"].to_numpy()]
        if is_task_header and len(counts) > 1 and cells.groupby(keys).nunique().max() > 1:
            raise _build_condition_error(context, column, "suggests that one image's answers differ in kind", counts)


def _check_trial_flags(context: CheckContext) -> None:
    """Reject an unread boolean column, such as is_practice or excluded, that sets some answers apart."""
    for column, header in context.unread_headers.items():
        words = split_words(header)
        if NON_RATING_TRIAL_PATTERN.fullmatch(words) or EXCLUSION_HEADER_PATTERN.fullmatch(words):
            counts = context.get_cells(column, context.answers).value_counts()
            if len(counts) > 1 and all(not text or text.casefold() in BOOLEAN_VALUES for text in counts.index):
                is_true = counts.index.map(lambda text: BOOLEAN_VALUES.get(text.casefold(), False)).to_numpy(bool)
                # A column about an attention check may mark the raters who passed it.
                kept_counts = counts if "attention" in words or is_true.all() else counts[~is_true]
                raise _build_condition_error(context, column, "may mark answers that do not count", kept_counts.head(1))


def _build_condition_error(context: CheckContext, column: str, problem: str, counts: pd.Series) -> InputError:
    """`counts` has the levels of `column` that the user may want, most frequent first."""
    table, flag = context.prepared.table, context.options.column_flag
    header = table.headers[column]
    remedies = [f"To read one kind, add {format_option('--where', f'{header}={counts.index[0]}')}."]
    if len(counts) > 1 and not context.extraction.has_question_rows:
        parsed = context.long_table.questions[0]
        value_headers = [context.get_header(parsed)]
        if len(parsed.columns) > 1:
            value_headers = context.options.question_headers.get(parsed.question.key, ["*"])
        pairs = [f"question={header}", *(f"value={value_header}" for value_header in value_headers)]
        rules = " ".join(format_option(flag, pair) for pair in pairs)
        if parsed.question.key in context.options.question_headers:
            rules += f" in place of the rule for {parsed.question.key}"
        remedies.append(f"If it names the questions ({format_truncated_list(counts.index)}), use {rules}.")
    remedies.append(f"To read every row alike, add {format_option('--ignore-column', header)}.")
    return InputError(f"In {table.name}, the column “{header}” {problem}. {' '.join(remedies)}")


def _check_unread_counts(context: CheckContext) -> None:
    if not any(COUNT_HEADER_PATTERN.fullmatch(split_words(header)) for header in context.unread_headers.values()):
        return
    answers = context.answers
    has_counts = any(column.counts is not None for column in context.extraction.answer_columns)
    if has_counts or answers["rater"].ne("").any() or not answers.duplicated(["image", "question"]).any():
        return
    # With counts, each option of an image has one row.
    for header in context.unread_headers.values():
        if (
            COUNT_HEADER_PATTERN.fullmatch(split_words(header))
            and not answers.duplicated(["image", "question", "value"]).any()
        ):
            raise InputError(
                f"In {context.prepared.table.name}, “{header}” may count the raters who gave each answer. If it does, "
                f"add {format_option(context.options.column_flag, f'votes={header}')}, and otherwise "
                f"{format_option('--ignore-column', header)}."
            )


def _check_unread_raters(context: CheckContext) -> None:
    """Reject an unnamed question whose answer is fixed by an unread column, such as "id", that may name the raters."""
    prepared, options = context.prepared, context.options
    if context.answers["rater"].ne("").any():
        return
    for parsed in context.long_table.questions:
        key = parsed.question.key
        rows = context.answers[context.answers["question"] == key]
        if options.is_named_question(key) or rows.groupby("image")["value"].nunique().max() < 2:
            continue
        for column, header in prepared.table.headers.items():
            if column in context.read_columns:
                continue
            raters = context.get_cells(column, rows).to_numpy()
            by_rater = rows.groupby(raters, sort=False)
            if not 1 < by_rater.ngroups <= len(rows) / MIN_CONSTANT_ANSWER_COUNT:
                continue
            is_once_per_image = by_rater["image"].nunique().sum() >= (1 - SYSTEMATIC_REPEAT_SHARE) * len(rows)
            if is_once_per_image and by_rater["value"].nunique().max() == 1:
                answer_header, flag = context.get_header(parsed), options.column_flag
                raise InputError(
                    f"In {prepared.table.name}, “{answer_header}” is constant within each “{header}”, so it may "
                    f"describe the raters and not the faces. Add {format_option(flag, f'rater={header}')} "
                    f"{format_option('--rater-attribute', answer_header)} or, if it is about the faces, "
                    f"{format_option(flag, f'{key}={answer_header}')}."
                )


def _check_rater_descriptions(context: CheckContext) -> None:
    """Reject a question that each rater answers alike for every image, although the raters differ."""
    answers = context.answers[context.answers["rater"] != ""]
    options = context.options
    constant_questions, has_disagreement, doubtful_questions = [], False, []
    for parsed in context.long_table.questions:
        if parsed.question.key in NON_RATING_KEYS:
            continue
        rows = answers[answers["question"] == parsed.question.key]
        by_rater = rows.groupby("rater", sort=False)
        is_constant = by_rater["value"].nunique()[by_rater["image"].nunique() >= MIN_CONSTANT_ANSWER_COUNT] == 1
        is_named = options.is_named_question(parsed.question.key)
        min_share = 1 if is_named else CONSTANT_RATER_SHARE
        if len(is_constant) > 1 and is_constant.mean() >= min_share and not parsed.columns[0].rater_name:
            constant_questions.append(parsed)
            constant_rows = rows[rows["rater"].isin(is_constant.index[is_constant])]
            has_disagreement |= bool((constant_rows.groupby("image")["value"].nunique() > 1).mean() > 0.5)
            # Raters of one race or gender, or nearly so, seldom disagree. The user named other columns as the answers.
            is_marked = parsed.columns[0].column in context.prepared.question_names
            if is_constant.all() and options.question_headers and not is_named and not is_marked:
                doubtful_questions.append(parsed)
    if doubtful_questions and not has_disagreement:
        key, header = doubtful_questions[0].question.key, context.get_header(doubtful_questions[0])
        raise InputError(
            f"In {context.prepared.table.name}, “{header}” is constant within each rater, so it may describe the "
            f"raters and not the faces. Add {format_option('--rater-attribute', header)} or, if it is about the faces, "
            f"{format_option(options.column_flag, f'{key}={header}')}."
        )
    if has_disagreement and context.extraction.has_question_rows:
        column = context.prepared.roles["question"]
        is_constant_question = answers["question"].isin([parsed.question.key for parsed in constant_questions])
        names = context.get_cells(column, answers[is_constant_question]).unique()
        rules = [format_option("--where", f"{context.prepared.table.headers[column]}!={name}") for name in names]
        raise InputError(
            f"In {context.prepared.table.name}, the answers to {format_truncated_list(f'“{name}”' for name in names)} "
            f"are constant within each rater, so they describe the raters and not the faces. Add {' '.join(rules)}."
        )
    if has_disagreement:
        headers = [context.get_header(parsed) for parsed in constant_questions]
        raise InputError(
            f"In {context.prepared.table.name}, {format_truncated_list(f'“{header}”' for header in headers)} "
            f"{'is' if len(headers) == 1 else 'are'} constant within each rater, so "
            f"{'it describes' if len(headers) == 1 else 'they describe'} the raters and not the faces. Add "
            f"{' '.join(format_option('--rater-attribute', header) for header in headers)}, or use --ignore-column."
        )


def _check_image_descriptions(context: CheckContext) -> None:
    """Reject an unnamed question on which no rater ever differs, in a file that has other answers or unread columns."""
    prepared, options = context.prepared, context.options
    if not options.question_headers and not context.unread_headers:
        return
    for parsed in context.long_table.questions:
        key, header = parsed.question.key, context.get_header(parsed)
        if (
            options.is_named_question(key)
            or len(parsed.columns) > 1
            or parsed.columns[0].column in prepared.question_names
        ):
            continue
        rows = context.answers[context.answers["question"] == key]
        by_image = rows.groupby("image", sort=False)["value"]
        is_unanimous = len(rows) - by_image.ngroups >= MIN_UNANIMOUS_ANSWER_COUNT and by_image.nunique().max() == 1
        if is_unanimous and rows["value"].nunique() > 1:
            raise InputError(
                f"In {prepared.table.name}, “{header}” is the same in all rows of each image, so it may be your own "
                f"label and not the raters' answer. Add {format_option('--ignore-column', header)} or, if the raters "
                f"gave it, {format_option(options.column_flag, f'{key}={header}')}."
            )


def _check_repeats(context: CheckContext) -> list[str]:
    """Reject repeated answers that an unread column tells apart. Return a note on any others."""
    table = context.prepared.table
    answers = context.answers[context.answers["rater"] != ""]
    keys = answers[["image", "rater", "question"]]
    is_repeat = keys.duplicated()
    repeat_count = int(is_repeat.sum())
    if not repeat_count:
        return []
    if repeat_count >= SYSTEMATIC_REPEAT_SHARE * len(answers):
        group_codes = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        for column in context.unread_headers:
            cells = context.get_cells(column, answers)
            counts = cells.value_counts()
            # A column with a level for most rows, such as a response time, is not a condition.
            if not 1 < len(counts) <= min(MAX_CONDITION_LEVEL_COUNT, len(answers) / repeat_count + len(answers) / 4):
                continue
            pairs = pd.DataFrame({"group": group_codes, "level": cells.to_numpy()})
            if pairs.duplicated().sum() <= repeat_count * SYSTEMATIC_REPEAT_SHARE:
                problem = (
                    f"tells apart {format_count(repeat_count, 'answer')} by raters who answered for an image again"
                )
                raise _build_condition_error(context, column, problem, counts)
    location = table.describe_row(answers.index[is_repeat.to_numpy().argmax()])
    return [
        f"Not counted: {format_count(repeat_count, 'answer')} by a rater who had already answered for that image, "
        f"first in {location}. Only the first answer counts."
    ]
