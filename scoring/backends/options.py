"""What a user asks of a model: prompts, labels or an input range. Nothing here imports torch."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from scoring.backends.base import DEFAULT_OUTCOME, MAX_OUTCOMES, Task

DEFAULT_REFERENCE_PROMPT = "a photo of a person"
DEFAULT_INPUT_RANGE = "trained"
MAX_PROMPT_LENGTH = 2000
MAX_NAME_LENGTH = 60
NAMED_PROMPT = re.compile(r"\s*([\w-]+)\s*=(.*)", re.DOTALL)


class Prompt(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True)
class ScoringOptions:
    """Validated for one task. The fields that the task does not use are empty."""

    prompts: tuple[Prompt, ...] = ()
    reference_prompt: str = ""
    labels: tuple[str, ...] = ()
    input_range: str = ""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], input_range: str) -> Self:
        prompts = tuple(Prompt(*values) for values in stored.get("prompts", ()))
        return cls(prompts, stored.get("reference_prompt", ""), tuple(stored.get("labels", ())), input_range)

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are set, but for `input_range`, which has a column of its own."""
        values = {
            "prompts": [list(prompt) for prompt in self.prompts],
            "reference_prompt": self.reference_prompt,
            "labels": list(self.labels),
        }
        return {key: value for key, value in values.items() if value}


def parse_options(
    task: Task,
    model_name: str,
    *,
    prompts: Sequence[str] = (),
    reference_prompt: str = "",
    labels: Sequence[str] = (),
    input_range: str = "",
) -> ScoringOptions:
    """Validate the options as they were typed. An option that `task` would ignore is an error."""
    subject = f"{model_name} is {'an' if task[0] in 'aeiou' else 'a'} {task}"
    takes_labels = task in (Task.CLASSIFIER, Task.DETECTOR)
    if (prompts or reference_prompt) and task != Task.IMAGE_TEXT:
        advice = " Give labels (--label) instead." if takes_labels else ""
        raise InputError(f"{subject}, which reads no prompt.{advice}")
    if labels and not takes_labels:
        advice = " Give prompts (--prompt) instead." if task == Task.IMAGE_TEXT else ""
        raise InputError(f"{subject}, which has no labels.{advice}")
    if task == Task.DISCRIMINATOR:
        return ScoringOptions(input_range=input_range or DEFAULT_INPUT_RANGE)
    if input_range not in ("", DEFAULT_INPUT_RANGE):
        raise InputError(f"{subject}, which scales its own input. The input range is for StyleGAN discriminators.")
    if max(len(prompts), len(labels)) > MAX_OUTCOMES:
        raise InputError(f"A scoring takes at most {MAX_OUTCOMES} prompts or labels.")
    if task == Task.IMAGE_TEXT:
        if not prompts:
            raise InputError(f"{subject}, so it needs a prompt (--prompt), such as 'doctor=a photo of a doctor'.")
        return _parse_prompt_options(prompts, reference_prompt)
    if takes_labels and not labels:
        raise InputError(f"{subject}, so it needs the label of a class to score (--label).")
    return ScoringOptions(labels=tuple(label.strip() for label in labels))


def find_label_indices(labels: Sequence[str], id_to_label: Mapping[int, str], model_name: str) -> dict[str, int]:
    """Return {outcome name: class index}. A label may be in any letter case, or one of a class's listed synonyms."""
    indices: dict[str, int] = {}
    for label in labels:
        index = _find_label_index(label, id_to_label, model_name)
        if index in indices.values():
            raise InputError(f"The class “{id_to_label[index]}” is given twice.")
        indices[label] = index
    return indices


def _find_label_index(label: str, id_to_label: Mapping[int, str], model_name: str) -> int:
    synonyms = {index: [part.strip().casefold() for part in name.split(",")] for index, name in id_to_label.items()}
    matches = (
        [index for index, name in id_to_label.items() if name == label]
        or [index for index, name in id_to_label.items() if name.casefold() == label.casefold()]
        or [index for index in id_to_label if label.casefold() in synonyms[index]]
        or [index for index in id_to_label if label == f"#{index}"]
    )
    if len(matches) == 1:
        return matches[0]
    if matches:
        candidates = format_truncated_list(f"#{index} (“{id_to_label[index]}”)" for index in matches)
        raise InputError(f"{model_name} has several classes called “{label}”. Give one by its number: {candidates}.")
    names = list(dict.fromkeys(name for index in sorted(synonyms) for name in synonyms[index]))
    similar = difflib.get_close_matches(label.casefold()[:MAX_NAME_LENGTH], names, n=5)
    advice = (
        f"Similar labels: {format_truncated_list(similar)}."
        if similar
        else f"Its labels are {format_truncated_list(names, 20)}."
    )
    raise InputError(f"{model_name} has no label “{label}”. {advice}")


def _parse_prompt_options(specifications: Sequence[str], reference_prompt: str) -> ScoringOptions:
    if max(map(len, [*specifications, reference_prompt])) > MAX_PROMPT_LENGTH:
        raise InputError(f"A prompt is longer than the limit of {MAX_PROMPT_LENGTH:,} characters.")
    reference = " ".join(reference_prompt.split()) or DEFAULT_REFERENCE_PROMPT
    if reference.casefold() == "none":
        reference = ""
    prompts: dict[str, Prompt] = {}
    for prompt in map(_parse_prompt, specifications):
        if prompt.name.casefold() in prompts:
            raise InputError(f"Two prompts are named “{prompt.name}”. Give each its own name, as in NAME=TEXT.")
        if prompt.text.casefold() == reference.casefold():
            raise InputError(
                f"“{prompt.text}” is also the reference prompt, so every score would be 0. Choose another reference "
                "prompt (--reference-prompt), or none."
            )
        prompts[prompt.name.casefold()] = prompt
    return ScoringOptions(tuple(prompts.values()), reference)


def _parse_prompt(specification: str) -> Prompt:
    """Parse [NAME=]TEXT. With no name, the text names the outcome."""
    match = NAMED_PROMPT.fullmatch(specification)
    if match is None and "=" in specification:
        raise InputError(
            f"In “{specification}” it is not clear whether = follows a name. Start with a name of one word, as in "
            "police_officer=a photo of a police officer."
        )
    text = " ".join((match[2] if match else specification).split())
    name = match[1] if match else text[:MAX_NAME_LENGTH].strip()
    if not name or not text:
        raise InputError(f"“{specification}” should be TEXT or NAME=TEXT, such as doctor=a photo of a doctor.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"The prompt name “{name}” is longer than the limit of {MAX_NAME_LENGTH} characters.")
    if name == DEFAULT_OUTCOME or name.startswith("reference_"):
        raise InputError(f"“{name}” is the name of another column of the scores. Give the prompt another name.")
    return Prompt(name, text)
