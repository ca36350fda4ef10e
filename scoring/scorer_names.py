"""The name by which pages, exports and reports call a source of scores. It imports neither Django nor pandas."""

from faceaudit.images.processing.cropping import get_default_padding
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_truncated_list
from scoring.backends.options import DEFAULT_REFERENCE_PROMPT, ScoringOptions
from scoring.backends.stylegan.catalogue import INPUT_SPANS

MAX_LISTED_OUTCOMES = 3


def format_table_scorer_name(table_name: str, has_scores: bool) -> str:
    return f"scores imported from {table_name}" if has_scores else f"the columns of {table_name}"


def format_model_scorer_name(model_name: str, options: ScoringOptions, framing: str, padding: str) -> str:
    parts = [model_name]
    if options.input_range:
        parts.append(f"input {INPUT_SPANS[options.input_range]}")
    if options.prompts or options.labels:
        texts = [f"“{text}”" for text in (*(prompt.text for prompt in options.prompts), *options.labels)]
        suffix = f" (list {compute_fingerprint(options.to_json())[:7]})" if len(texts) > MAX_LISTED_OUTCOMES else ""
        parts.append(format_truncated_list(texts, MAX_LISTED_OUTCOMES) + suffix)
    if options.prompts and options.reference_prompt != DEFAULT_REFERENCE_PROMPT:
        parts.append(f"reference “{options.reference_prompt}”" if options.reference_prompt else "no reference")
    parts.append(f"{framing} framing")
    if padding != get_default_padding(framing):
        parts.append(f"{padding} padding")
    return ", ".join(parts)
