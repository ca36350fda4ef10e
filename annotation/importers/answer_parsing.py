"""Parses the answers to one question, and infers the kind of a question that is not one of the paper's."""

import contextlib
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from annotation.aliases import NUMERIC_CODE_PATTERN, OPTION_CODES, get_option_code, get_slider_key
from annotation.importers.base import NON_RATING_KEYS, AnswerColumn, format_headers, format_option
from annotation.importers.names import has_image_extension, map_distinct
from annotation.importers.options import ImportOptions
from annotation.questions import ATTENTION_KEY, MAX_OPTIONS, MAX_SCALE_BUTTONS, PAPER_QUESTIONS_BY_KEY, Question
from annotation.recoding import get_source_code
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import normalize_header
from faceaudit.tables.mapping import UnknownValue
from faceaudit.tables.parsing import (
    MISSING_VALUE_CODES,
    R_MISSING_VALUE,
    SPREADSHEET_ERROR_PATTERN,
    build_number_parser,
    format_missing_advice,
    is_far_outside,
    is_missing,
    is_number,
    unescape_formula,
)
from faceaudit.tables.reader import Table

# A choice question with more distinct numbers than this was asked with a slider.
MAX_NUMERIC_CODE_COUNT = 11
# With more distinct values outside a scale than this, the range is wrong and not the cells.
MAX_OUT_OF_RANGE_COUNT = 3
MAX_UNKNOWN_VALUE_COUNT = 1000
# A short scale can also use small negative numbers for a missing value.
ANSWER_MISSING_CODES = {*MISSING_VALUE_CODES, -9, -1}
# The points of scales such as -3 to 3, on which -9 is a missing-value code.
BIPOLAR_SCALE_POINTS = frozenset(range(-5, 6))
SHORT_SCALE_POINTS = frozenset(range(-10, 11))
# The share of a question's answers that must be `SHORT_SCALE_POINTS` for a distant number to be a code or a typo.
SHORT_SCALE_SHARE = 0.8
MAX_STRAY_NUMBER_COUNT = 4
# The ranges that an error proposes for one of the paper's scales, in order of preference.
COMMON_SCALE_RANGES = ((0, 6), (-3, 3), (1, 9), (1, 10), (0, 10), (0, 100))
LABEL_REGEX = r"[^\W\d_][^\d]{0,100}"
SEPARATOR_REGEX = r"\s{0,9}(?:[=:.()\n]|\s[-–—]|[-–—]\s)\s{0,9}"
# A scale point with its label, as in "1 - Very light" or "Very dark (7)".
WORDED_POINT_PATTERN = re.compile(
    rf"(-?\d{{1,3}}){SEPARATOR_REGEX}{LABEL_REGEX}|{LABEL_REGEX}?{SEPARATOR_REGEX}(-?\d{{1,3}})\)?"
)
# For a question that is known to be a scale, a space is separator enough.
SPACED_POINT_PATTERN = re.compile(rf"(\d{{1,3}}) {LABEL_REGEX}|{LABEL_REGEX} (\d{{1,3}})")
NON_ANSWER_LABEL_PATTERN = re.compile(r"n.t know|not know|prefer not|applicable|unsure|not sure|n/a|refus|cannot|can.t")
# Symbols that distinguish options, as in "A+" and "A", but that `normalize_header` removes.
SIGNIFICANT_SYMBOLS = set("+<>≤≥")


class ParsedAnswers(NamedTuple):
    question: Question
    # A Series for each `AnswerColumn`, indexed by row number.
    values: list[pd.Series]
    unknown_values: list[UnknownValue]
    # The distinct texts of a choice question, which the mapping editor offers to rename or merge.
    option_values: list[UnknownValue]


class Problem(NamedTuple):
    """Why a text cannot be read. The fields are those of `UnknownValue`."""

    problem: str
    remedy: str
    choices: Sequence[tuple[str, str]] = ()


class AnswerParser:
    """Parses each distinct text of one question once, over all of the question's columns."""

    def __init__(self, table: Table, columns: Sequence[AnswerColumn], options: ImportOptions) -> None:
        self.table, self.columns, self.options = table, columns, options
        self.key = columns[0].question_key
        self.is_vote_count = bool(columns[0].option)
        self.texts = [self._get_texts(column) for column in columns]
        counts = pd.concat(self.texts).value_counts(sort=False).drop("", errors="ignore")
        self.text_counts: dict[str, int] = dict(zip(counts.index, counts.tolist(), strict=True))
        self.recodings = options.value_map.get(self.key, {})
        self.problems: dict[str, Problem] = {}

    def parse(self) -> ParsedAnswers:
        question, values_by_text = self._parse_texts()
        values = [map_distinct(texts, values_by_text.get) for texts in self.texts]
        options = [(code, label) for code, label in question.options]
        option_texts = list(values_by_text)[:MAX_OPTIONS] if options else []
        header = self.table.headers[self.columns[0].column]
        option_values = [
            UnknownValue(header, self.key, text, self.text_counts[text], "", "", options) for text in option_texts
        ]
        return ParsedAnswers(question, values, self._list_unknown_values(), option_values)

    def _get_texts(self, column: AnswerColumn) -> pd.Series:
        rows = column.images.index
        texts = pd.Series(column.option, rows, object) if column.option else self.table.cells.loc[rows, column.column]
        return texts if column.counts is None else texts.mask(column.counts[rows] == 0, "")

    def _parse_texts(self) -> tuple[Question, Mapping[str, Any]]:
        key, options = self.key, self.options
        paper_question = PAPER_QUESTIONS_BY_KEY.get(key)
        if key in NON_RATING_KEYS and key != ATTENTION_KEY:
            return Question(key, "text", key), {text: unescape_formula(text) for text in self.text_counts}
        if paper_question and paper_question.kind == "scale":
            return self._parse_paper_scale(paper_question)
        low, high = options.slider_ranges.get(key, (-math.inf, math.inf))
        if paper_question and key not in options.slider_ranges and not self._has_slider_values():
            return paper_question, self._parse_options(paper_question)
        numbers = self._parse_numbers(high, is_known_scale=key in options.slider_ranges)
        if key in options.slider_ranges:
            self._reject_out_of_range(numbers, low, high, "")
        elif not self._is_mostly_numeric(numbers):
            self.problems = {
                text: Problem("is a spreadsheet error", format_missing_advice(text))
                for text in self.text_counts
                if SPREADSHEET_ERROR_PATTERN.fullmatch(text)
            }
            return self._parse_custom_choice_or_text()
        else:
            self._reject_unlike_columns(numbers)
            self._reject_missing_codes(numbers)
            low, high = min(numbers.values()), max(numbers.values())
        slider_key = get_slider_key(key)
        return _set_range(Question(slider_key, "scale", slider_key), low, high), numbers

    def _has_slider_values(self) -> bool:
        numbers = [text for text in self.text_counts if NUMERIC_CODE_PATTERN.fullmatch(text.replace(",", "."))]
        has_code_rules = any(map(NUMERIC_CODE_PATTERN.fullmatch, self.recodings))
        return len(numbers) > max(MAX_NUMERIC_CODE_COUNT, len(self.text_counts) / 2) and not has_code_rules

    def _parse_options(self, question: Question) -> dict[str, str]:
        """Return each text's option code. It is not recoded: `recode_values` applies the value map when it is read."""
        key = self.key
        option_codes = list(dict.fromkeys(OPTION_CODES[key].values()))
        targets = {get_option_code(key, target): target for target in self.recodings.values()}
        codes = {}
        for text in self.text_counts:
            code = get_option_code(key, text)
            if code in option_codes or code in self.recodings:
                codes[text] = code
            elif code in targets:
                codes[text] = targets[code]
            elif text != R_MISSING_VALUE:
                remedy = f"Map it to one of them, or to a name of your own, with {self._format_rule(text, 'OPTION')}"
                self.problems[text] = Problem(
                    f"is not an option for {key} ({format_truncated_list(option_codes)})",
                    f"{remedy}. {format_missing_advice(text)}",
                    [(code, label) for code, label in question.options],
                )
        return codes

    def _parse_paper_scale(self, question: Question) -> tuple[Question, dict[str, float]]:
        key, options = self.key, self.options
        stated_range = options.slider_ranges.get(key) or options.scale_ranges.get(key)
        start, end = stated_range or (question.low, question.high)
        low, high = sorted((start, end))
        points = [str(point) for point in range(math.ceil(low), math.floor(min(high, low + MAX_SCALE_BUTTONS)) + 1)]
        choices = [(point, point) for point in points] if len(points) <= MAX_SCALE_BUTTONS else []
        numbers = self._parse_numbers(high, is_known_scale=True, choices=choices)
        rule = f"{key}={_format_likely_range(numbers.values())}"
        remedy = f"If it was asked on another range, say which: --scale {rule} rescales it to 1 to 7, and "
        self._reject_out_of_range(numbers, low, high, "" if stated_range else f"{remedy}--slider {rule} keeps it.")
        if not stated_range:
            self._reject_unlike_columns(numbers)
        if key in options.slider_ranges:
            return _set_range(question, low, high), numbers
        if stated_range:
            span = question.high - question.low
            numbers = {text: question.low + span * (value - start) / (end - start) for text, value in numbers.items()}
        return question, numbers

    def _parse_numbers(
        self, high: float, *, is_known_scale: bool, choices: Sequence[tuple[str, str]] = ()
    ) -> dict[str, float]:
        """Return the number of each text that has one, and record a problem for any other that is not missing."""
        unmapped_texts = [text for text in self.text_counts if self._get_mapped_point(text) is None]
        parse_number = build_number_parser(list(filter(is_number, unmapped_texts)), high)
        label_codes = self._get_label_codes(is_known_scale=is_known_scale)
        numbers: dict[str, float] = {}
        for text in self.text_counts:
            number = self._get_mapped_point(text)
            number_text = label_codes.get(text, text)
            if number is None and is_missing(number_text) and not self.is_vote_count:
                continue
            if number is None:
                number = _parse_point(number_text, parse_number, is_known_scale=is_known_scale)
            if number is not None:
                numbers[text] = number
            elif len(self.problems) < MAX_UNKNOWN_VALUE_COUNT:
                is_ambiguous = re.fullmatch(r"[-+]?\d{1,3}[.,]\d{3}", text)
                self.problems[text] = Problem(
                    "could be a decimal or thousands" if is_ambiguous else "is not a plain number",
                    f"{format_missing_advice(text)} If it is a scale point, add {self._format_rule(text, 'NUMBER')}",
                    choices,
                )
        self._reject_text_columns(numbers)
        return numbers

    def _reject_text_columns(self, numbers: Mapping[str, float]) -> None:
        """Raise `InputError` for a column of words that no column of the question's numbers has."""
        if len(self.columns) < 2 or not numbers or not self.problems or self.is_vote_count:
            return
        text_sets = [{text for text in texts.unique() if not is_missing(text)} for texts in self.texts]
        scale_texts = set().union(*(texts for texts in text_sets if not texts.isdisjoint(numbers)))
        columns = [
            column.column
            for column, texts in zip(self.columns, text_sets, strict=True)
            if len(texts) > 1 and texts.isdisjoint(scale_texts)
        ]
        if columns:
            header = self.table.headers[columns[0]]
            raise InputError(
                f"In {self.table.name}, the answers to {self.key} are numbers, but these columns hold text: "
                f"{format_headers(self.table, columns)}. For each, add an option such as "
                f"{format_option('--ignore-column', header)} or {format_option('--rater-attribute', header)}."
            )

    def _reject_unlike_columns(self, numbers: Mapping[str, float]) -> None:
        """Raise `InputError` for a column of means or ages among the columns of a short scale."""
        if len(self.columns) < 3 or self.is_vote_count:
            return
        value_sets = [{numbers[text] for text in texts.unique() if text in numbers} for texts in self.texts]
        scale_count = sum(bool(values) and values <= SHORT_SCALE_POINTS for values in value_sets)
        if scale_count < 2 or 2 * scale_count < len(value_sets):
            return
        named_headers = [*self.options.question_headers.get(self.key, ()), *self.options.value_headers]
        columns = [
            column.column
            for column, texts, values in zip(self.columns, self.texts, value_sets, strict=True)
            if not values <= SHORT_SCALE_POINTS
            and _is_unlike_short_scale(texts.map(numbers.get).dropna().astype(float))
            and not has_image_extension(column.face_name)
            and self.table.headers[column.column] not in named_headers
        ]
        if columns:
            header = self.table.headers[columns[0]]
            raise InputError(
                f"In {self.table.name}, the answers to {self.key} are small whole numbers, but not in these columns: "
                f"{format_headers(self.table, columns)}. For each, add an option such as "
                f"{format_option('--ignore-column', header)} or, if it holds answers, "
                f"{format_option(self.options.column_flag, f'{self.key}={header}')}. If the question is a slider, add "
                f"--slider {self.key}=LOW:HIGH."
            )

    def _get_label_codes(self, *, is_known_scale: bool) -> dict[str, str]:
        """Return the codes of the SPSS or Stata value labels that are scale points.

        Unless the question is a known scale, those are the labels whose codes adjoin the unlabelled numbers.
        """
        codes = {
            label: code
            for column in self.columns
            for label, code in self.table.value_codes.get(column.column, {}).items()
            if NUMERIC_CODE_PATTERN.fullmatch(code) and not NON_ANSWER_LABEL_PATTERN.search(label.casefold())
        }
        if is_known_scale or not codes:
            return codes
        numbers = [float(text) for text in self.text_counts if NUMERIC_CODE_PATTERN.fullmatch(text)]
        return {
            label: code
            for label, code in codes.items()
            if numbers and min(numbers) - 1 <= float(code) <= max(numbers) + 1
        }

    def _get_mapped_point(self, text: str) -> float | None:
        target = self.recodings.get(get_source_code(self.key, text), "") if self.recodings else ""
        return float(target) if NUMERIC_CODE_PATTERN.fullmatch(target) else None

    def _is_mostly_numeric(self, numbers: Mapping[str, float]) -> bool:
        """A few words among numbers are errors in a scale, and do not make it a choice."""
        other_counts = [count for text, count in self.text_counts.items() if not (text in numbers or is_missing(text))]
        # Rules that map numbers to names state that they are codes.
        if any(not NUMERIC_CODE_PATTERN.fullmatch(target) for target in self.recodings.values()):
            return False
        has_numeric_majority = sum(self.text_counts[text] for text in numbers) > sum(other_counts)
        return has_numeric_majority or len(numbers) > 2 >= len(other_counts)

    def _reject_out_of_range(self, numbers: dict[str, float], low: float, high: float, remedy: str) -> None:
        texts = [text for text, number in numbers.items() if not low <= number <= high]
        problem = f"is outside {low:g} to {high:g}, the range of {self.key}"
        if len(texts) > MAX_OUT_OF_RANGE_COUNT:
            row, column, text = next(iter(self._locate_texts(texts).itertuples(index=False)))[:3]
            value_range = f"The values run from {min(numbers.values()):g} to {max(numbers.values()):g}."
            raise self.table.build_cell_error(row, column, f"{text} {problem}. {value_range} {remedy}".strip())
        for text in texts:
            self.problems[text] = Problem(problem, f"{format_missing_advice(text)} {remedy}".strip())

    def _reject_missing_codes(self, numbers: Mapping[str, float]) -> None:
        """Record a problem for a code such as -99 that lies far from the other values."""
        codes = ANSWER_MISSING_CODES | self._find_stray_numbers(numbers)
        other_values = set(numbers.values()) - codes
        if len(other_values) < 2:
            return
        low, high = min(other_values), max(other_values)
        for text, number in numbers.items():
            is_distant = is_far_outside(number, low, high) or number < 0 < low or number < -1 < low
            is_distant |= number < min(BIPOLAR_SCALE_POINTS) and other_values <= BIPOLAR_SCALE_POINTS
            if number in codes and is_distant and self._get_mapped_point(text) is None:
                slider_option = f"--slider {self.key}={min(number, low):g}:{max(number, high):g}"
                self.problems[text] = Problem(
                    f"looks like a missing-value code, since {self.key} otherwise runs from {low:g} to {high:g}",
                    f"{format_missing_advice(text)} If it is an answer, add {slider_option}",
                    [(f"{number:g}", "An answer")],
                )

    def _find_stray_numbers(self, numbers: Mapping[str, float]) -> set[float]:
        """Return the few numbers, such as 88 or a mistyped 55, beside the answers on a short scale."""
        point_texts = [text for text, number in numbers.items() if number in SHORT_SCALE_POINTS]
        stray_numbers = set(numbers.values()) - SHORT_SCALE_POINTS
        point_count, answer_count = (sum(self.text_counts[text] for text in texts) for texts in (point_texts, numbers))
        is_short_scale = len(point_texts) > 2 and point_count >= SHORT_SCALE_SHARE * answer_count
        return stray_numbers if is_short_scale and len(stray_numbers) <= MAX_STRAY_NUMBER_COUNT else set()

    def _parse_custom_choice_or_text(self) -> tuple[Question, dict[str, str]]:
        """A question is a choice if a few answers recur, or if the user named it and it has few answers."""
        key = self.key
        labels = {text: unescape_formula(text) for text in self.text_counts}
        codes = {text: _get_custom_code(key, label) for text, label in labels.items()}
        # Reversed, so that an option's label is its first spelling in the file.
        labels_by_code = {code: labels[text] for text, code in reversed(codes.items())}
        is_stated = self.options.is_named_question(key) or key in self.options.value_map
        max_option_count = MAX_OPTIONS if is_stated else min(MAX_OPTIONS, sum(self.text_counts.values()) / 2)
        if not 0 < len(labels_by_code) <= max_option_count and not self.is_vote_count:
            return Question(key, "text", key), labels
        return Question(key, "choice", key, options=[list(option) for option in sorted(labels_by_code.items())]), codes

    def _format_rule(self, text: str, target: str) -> str:
        return format_option("--value", f"{self.key}:{text}={target}")

    def _locate_texts(self, texts: Sequence[str]) -> pd.DataFrame:
        """Return the first `row` and `column` of each `text`, and its `count`, in the file's order."""
        frames = [
            pd.DataFrame({"row": matches.index, "column": column.column, "text": matches.to_numpy()})
            for column, cells in zip(self.columns, self.texts, strict=True)
            if len(matches := cells[cells.isin(texts)])
        ]
        locations = pd.concat(frames).sort_values("row", kind="stable").drop_duplicates("text")
        return locations.assign(count=locations["text"].map(self.text_counts))

    def _list_unknown_values(self) -> list[UnknownValue]:
        if not self.problems:
            return []
        locations = self._locate_texts(list(self.problems)[:MAX_UNKNOWN_VALUE_COUNT])
        if self.is_vote_count:
            # The option is in the header, so --missing cannot skip it.
            for column, text in zip(locations["column"], locations["text"], strict=True):
                ignore_option = format_option("--ignore-column", self.table.headers[column])
                remedy = f"Map it with {self._format_rule(text, 'VALUE')}, or add {ignore_option}"
                self.problems[text] = self.problems[text]._replace(remedy=remedy)
        return [
            UnknownValue(
                self.table.headers[column],
                self.key,
                text,
                int(count),
                self.table.describe_row(row),
                **self.problems[text]._asdict(),
            )
            for row, column, text, count in locations.itertuples(index=False)
        ]


def parse_answers(table: Table, columns: Sequence[AnswerColumn], options: ImportOptions) -> ParsedAnswers:
    """Parse the cells of `columns`, which all answer one question. A cell with an unknown value becomes missing."""
    return AnswerParser(table, columns, options).parse()


def _parse_point(text: str, parse_number: Callable[[str], float | None], *, is_known_scale: bool) -> float | None:
    """Return a plain number or that of a worded scale point, or None for any other text."""
    with contextlib.suppress(ValueError):
        return parse_number(text)
    match = WORDED_POINT_PATTERN.fullmatch(text) or (SPACED_POINT_PATTERN.fullmatch(text) if is_known_scale else None)
    if match and not NON_ANSWER_LABEL_PATTERN.search(text.casefold()):
        return float(match[1] or match[2])
    return None


def _is_unlike_short_scale(values: pd.Series) -> bool:
    """Return whether `values` are all off the scale, or mostly fractions. A few may be a rater's averaged repeats."""
    is_off_scale = values.nunique() > 1 and bool(values.abs().min() > max(SHORT_SCALE_POINTS))
    return is_off_scale or bool((values % 0.5 != 0).mean() >= 0.5)


def _format_likely_range(numbers: Collection[float]) -> str:
    """Return LOW:HIGH of the first of `COMMON_SCALE_RANGES` that contains `numbers`, or else of the last."""
    ranges = (ends for ends in COMMON_SCALE_RANGES if all(ends[0] <= number <= ends[1] for number in numbers))
    return "{}:{}".format(*next(ranges, COMMON_SCALE_RANGES[-1]))


def _get_custom_code(key: str, label: str) -> str:
    if SIGNIFICANT_SYMBOLS.intersection(label) or not normalize_header(label):
        return label.casefold()
    return get_source_code(key, label)


def _set_range(question: Question, low: float, high: float) -> Question:
    return replace(question, low=math.floor(low), high=math.ceil(high), slider=high - low >= MAX_SCALE_BUTTONS)
