"""Recognises what a header or a cell names: an image, a rater's attribute, a summary or a log's bookkeeping."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import pandas as pd

from annotation.aliases import QUESTION_SPELLINGS
from faceaudit.tables.headers import IMAGE_EXTENSION_PATTERN, normalize_header
from faceaudit.tables.parsing import R_MISSING_VALUE, unescape_formula
from faceaudit.tables.path_matching import normalize_path
from faceaudit.tables.reader import Table

IMAGE_SOURCE_PATTERN = re.compile(r"""<img\b[^<>]*?\ssrc\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
# Query parameters that sign a link, bypass a cache or resize an image, and so do not identify the image.
NON_IDENTIFYING_PARAMETER_PATTERN = re.compile(
    r"(x-amz-|x-goog-|utm_|response-).*|.*(signature|token|expires|accesskeyid|accessid)|sig|s[eprtv]|spr|sk[a-z]+"
    r"|policy|key-pair-id|_|v|t|ts|time(stamp)?|cb|(no)?cache.*|rand(om)?|w|h|width|height|size|dl|raw|rlkey|alt",
    re.IGNORECASE,
)
WORD_PATTERN = re.compile(r"[^\W_]+")

# The next patterns match the result of `split_words`.
PERSON_REGEX = r"rater|participant|subject|subj|respondent|worker|annotator|prolific|own|self|your|demo(graphics?)?"
DEMOGRAPHIC_REGEX = (
    r"age|age_(group|band|range)|sex|gender|race|ethnicity|eth|education|educ|handedness|country|nationality|language"
    r"|region|religion|income|politics|sexpref|orientation"
)
RATER_ATTRIBUTE_PATTERN = re.compile(rf"(?P<prefix>({PERSON_REGEX})_)?({DEMOGRAPHIC_REGEX})")
PERSON_HEADER_PATTERN = re.compile(rf"({PERSON_REGEX})(_.*)?")
# A survey's question about its respondent, unless it also matches `STIMULUS_WORD_PATTERN`.
RESPONDENT_QUESTION_PATTERN = re.compile(
    rf"(^|_)(your_(own_)?({DEMOGRAPHIC_REGEX}|racial|ethnic)|how_old_are_you|describes?_you|you_identify_as|yourself)(_|$)"
)
STIMULUS_WORD_PATTERN = re.compile(r"(^|_)(face|person|photo|image|picture|estimate|guess|rating)s?(_|$)")
# Headers that usually identify the rater. `ROLE_ALIASES` has those that always do.
RATER_HEADER_PATTERN = re.compile(
    r"(rater|participant|subject|subj|sub|respondent|worker|annotator|coder|judge|labell?er|user|ppt|prolific)"
    r"(_?(id|number|num|no|nr|code|name))?|pid"
)
IMAGE_HEADER_PATTERN = re.compile(
    r"(.*_)?(image|img|photo|picture|pic|face|stim|stimuli|stimulus|target|url|file)(_.*)?"
)
BOOKKEEPING_PATTERN = re.compile(
    r"((.*_)?(id|index|time|timestamp|date|duration|minutes|seconds|ms|rt|order|started|stopped|email|comments?|notes?)"
    r"|trial(_(number|num|no|nr))?|row|session|condition|consent|version|status|ip(_address)?|unnamed_\d+|column_1)"
)
# A header's wildcard part that names a statistic, a reference label or a relative instead of a face or a rater.
NON_NAME_PATTERN = re.compile(
    r"(.*_)?(mean|avg|average|median|sd|std|stdev|total|overall|consensus|majority)(_\D*)?"
    r"|mode|se|var|variance|min|max|sum|n|count|final"
    r"|gold|true|truth|actual|correct|label|pred|predicted|perceived|own|self|your|stim|stimulus|target|face|model"
    r"|mother|father|parent|partner"
)


def split_words(header: str) -> str:
    """Return `normalize_header`, with camel case split too: "workerId" becomes "worker_id"."""
    return normalize_header(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header))


def get_compact_header(header: str) -> str:
    """Normalize `header` and drop its separators: R's `clean_names`, for one, turns ResponseId into response_id."""
    return normalize_header(header).replace("_", "")


def index_columns_by_compact_header(table: Table) -> dict[str, str]:
    return {get_compact_header(header): column for column, header in table.headers.items()}


def has_image_extension(text: str) -> bool:
    return bool(IMAGE_EXTENSION_PATTERN.search(text))


def is_person_header(header: str) -> bool:
    """Return whether `header` identifies or describes the rater."""
    words = split_words(header)
    is_match = PERSON_HEADER_PATTERN.fullmatch(words) or RATER_ATTRIBUTE_PATTERN.fullmatch(words)
    return bool(is_match or is_respondent_question(header)) and not has_image_extension(header)


def is_respondent_question(text: str) -> bool:
    """Return whether `text` asks about whoever answers it, as "What is your race?" does."""
    words = normalize_header(text)
    return bool(RESPONDENT_QUESTION_PATTERN.search(words)) and not STIMULUS_WORD_PATTERN.search(words)


def is_bookkeeping_header(header: str) -> bool:
    return bool(BOOKKEEPING_PATTERN.fullmatch(split_words(header)))


def extract_image_name(text: str) -> str:
    """Return the image name in a URL, a file name, an <img> tag or a Qualtrics library link, or else ""."""
    text = _extract_link(text)
    if library_match := re.search(r"\bIM=(IM_\w+)", text):
        return library_match[1]
    path = text
    if url_match := re.match(r"https?://[^\s\[\]]+", text):
        try:
            path = unquote(urlsplit(url_match[0]).path).lstrip("/")
        except ValueError:
            return ""
    return path if has_image_extension(path) else ""


def extract_image_names(texts: Iterable[str]) -> dict[str, str]:
    """Return `extract_image_name` by text. Links that differ only in an identifying query keep that query."""
    names = {text: extract_image_name(text) for text in set(texts)}
    queries = {text: _extract_identifying_query(text) for text, name in names.items() if has_image_extension(name)}
    query_counts = Counter(name for name, _ in {(names[text], query) for text, query in queries.items()})
    return names | {
        text: f"{names[text]}?{query}" for text, query in queries.items() if query and query_counts[names[text]] > 1
    }


def _extract_link(text: str) -> str:
    """Return `text` or, if it is HTML, the source of its only <img> tag."""
    if "<" not in text:
        return text
    sources = {html.unescape("".join(groups)) for groups in IMAGE_SOURCE_PATTERN.findall(text)}
    return sources.pop() if len(sources) == 1 else ""


def _extract_identifying_query(text: str) -> str:
    match = re.match(r"https?://[^\s?#]+\?([^\s#\[\]]+)", _extract_link(text))
    parameters = parse_qsl(match[1], keep_blank_values=True) if match else []
    return urlencode(sorted(pair for pair in parameters if not NON_IDENTIFYING_PARAMETER_PATTERN.fullmatch(pair[0])))


def map_distinct(texts: pd.Series, function: Callable[[str], object]) -> pd.Series:
    """Return `texts.map(function)` as objects, with one call per distinct text."""
    codes, distinct_texts = pd.factorize(texts)
    return pd.Series([function(text) for text in distinct_texts], dtype=object).take(codes).set_axis(texts.index)


def parse_image_names(table: Table, column: str) -> pd.Series:
    """Return the normalized image name of each row, or "" if it has none."""
    return map_distinct(
        table.cells[column], lambda text: "" if text == R_MISSING_VALUE else normalize_path(unescape_formula(text))
    )


def build_spelling_regex(spellings: Sequence[str]) -> str:
    """Return an alternation of `spellings` in which an underscore matches any separator."""
    return "|".join(spelling.replace("_", r"[\W_]") for spelling in spellings)


def remove_question_name(header: str, key: str) -> str:
    """Return what precedes or follows a spelling of question `key` in `header`, or "" if it has none."""
    question_regex = build_spelling_regex(QUESTION_SPELLINGS.get(key, (key,)))
    for pattern in (rf"(.*?[^\W_].*?)[\W_]{{1,9}}(?:{question_regex})", rf"(?:{question_regex})[\W_]{{1,9}}(.+)"):
        if match := re.fullmatch(pattern, header, re.IGNORECASE):
            return match[1]
    return ""


def remove_shared_words(headers: Sequence[str]) -> list[str]:
    """Return `headers` without the leading and trailing words that all share: "Q1 x" and "Q1 y" become x and y."""
    spans = [list(WORD_PATTERN.finditer(header)) for header in headers]
    max_count = min(map(len, spans)) - 1
    if len(set(headers)) < 2 or max_count < 1:
        return list(headers)

    def is_shared(index: int) -> bool:
        return len({words[index][0] for words in spans}) == 1

    leading_count = trailing_count = 0
    while leading_count < max_count and is_shared(leading_count):
        leading_count += 1
    while leading_count + trailing_count < max_count and is_shared(-trailing_count - 1):
        trailing_count += 1
    return [
        header[words[leading_count].start() : words[-trailing_count - 1].end()]
        for header, words in zip(headers, spans, strict=True)
    ]
