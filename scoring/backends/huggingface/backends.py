"""Image-text models, image classifiers and object detectors as `ScorerBackend`s."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from faceaudit.lib.devices import describe_runtime
from faceaudit.lib.hashing import compute_fingerprint
from scoring.backends.base import BatchScores, ModelSource, Outcome, Reference, ScorerBackend, ScorerDescription, Task
from scoring.backends.huggingface.loading import ModelInputs, load_model
from scoring.backends.options import DEFAULT_REFERENCE_PROMPT, ScoringOptions, find_label_indices

# The report shows each gap under these too. Their cost is one text embedding each.
NEUTRAL_PROMPTS = {
    "reference_person": DEFAULT_REFERENCE_PROMPT,
    "reference_face": "a photo of a face",
    "reference_photo": "a photo",
}
SUBTRACTED_COLUMN = "reference_similarity"


class HuggingFaceBackend:
    resizes_input = True
    has_complete_identity = True

    def __init__(self, source: ModelSource, options: ScoringOptions) -> None:
        self.model = load_model(source)
        self.input_size = self.model.input_size
        self.identity = compute_fingerprint([self.model.identity, options.to_json()])

    @property
    def batch_size(self) -> int:
        return self.model.batch_size

    @property
    def runtime(self) -> str:
        return describe_runtime("transformers")

    def prepare_image(self, pixels: np.ndarray) -> ModelInputs:
        return self.model.prepare_image(pixels)

    def build_description(self, outcomes: list[Outcome], output: str, references: list[Reference]) -> ScorerDescription:
        preprocessing, central_crop = "and given to the model's own image processor", self.model.central_crop
        if central_crop:
            side = (
                "the largest central square"
                if central_crop == 1
                else f"a central square of about {central_crop:.0%} of the shorter side"
            )
            preprocessing += f", which kept only {side}"
        return ScorerDescription(outcomes, references, output, preprocessing, central_crop)


class ImageTextBackend(HuggingFaceBackend):
    """An outcome is the cosine similarity to a prompt, minus that to the reference prompt."""

    def __init__(self, source: ModelSource, options: ScoringOptions) -> None:
        super().__init__(source, options)
        self.encoder_identity = self.model.identity
        self.description = self.build_description(*_describe_prompts(options))
        texts = [prompt.text for prompt in options.prompts]
        texts += [reference.prompt for reference in self.description.references]
        directions = _normalize_rows(self.model.embed_texts(texts))
        if options.reference_prompt:
            directions[: len(options.prompts)] -= directions[len(options.prompts)]
        # (key of the description, dimension)
        self.directions = directions

    def embed_batch(self, images: Sequence[ModelInputs]) -> np.ndarray:
        return self.model.run_batch(images, lambda batch: self.model.network.get_image_features(**batch).pooler_output)

    def score_embeddings(self, embeddings: np.ndarray) -> BatchScores:
        similarities = self.directions @ _normalize_rows(embeddings).T
        return dict(zip(self.description.keys, similarities.tolist(), strict=True))

    def score_batch(self, images: Sequence[ModelInputs]) -> BatchScores:
        return self.score_embeddings(self.embed_batch(images))


class LabelBackend(HuggingFaceBackend):
    """An outcome for each of some classes."""

    def __init__(self, source: ModelSource, options: ScoringOptions) -> None:
        super().__init__(source, options)
        self.config = self.model.network.config
        self.class_indices = find_label_indices(options.labels, self.config.id2label, source.name)

    def score_batch(self, images: Sequence[ModelInputs]) -> BatchScores:
        scores = self.model.run_batch(images, lambda batch: self.compute_scores(self.model.network(**batch)))
        return dict(zip(self.class_indices, scores.T.tolist(), strict=True))

    def compute_scores(self, outputs: Any) -> torch.Tensor:
        """Return a tensor of shape (image, label) from the network's outputs."""
        raise NotImplementedError

    def describe_labels(self, unit: str, meaning: str, output: str) -> ScorerDescription:
        """`meaning` has a {} for the name of the class."""
        outcomes = [
            Outcome(label, unit, meaning.format(self.config.id2label[index]))
            for label, index in self.class_indices.items()
        ]
        return self.build_description(outcomes, output, [])


class ClassifierBackend(LabelBackend):
    def __init__(self, source: ModelSource, options: ScoringOptions) -> None:
        super().__init__(source, options)
        # As transformers' pipeline decides between no function, a sigmoid and a softmax.
        self.uses_softmax = self.config.num_labels > 1 and self.config.problem_type in (
            None,
            "single_label_classification",
        )
        if self.config.problem_type == "regression":
            self.description = self.describe_labels("", "a higher predicted “{}”", "its predicted value")
        else:
            self.description = self.describe_labels("log-odds", "more likely to be classed as “{}”", "its log-odds")

    def compute_scores(self, outputs: Any) -> torch.Tensor:
        logits = outputs.logits.double()
        columns = []
        for index in self.class_indices.values():
            column = logits[:, index]
            if self.uses_softmax:
                column = column - torch.cat([logits[:, :index], logits[:, index + 1 :]], dim=1).logsumexp(dim=1)
            columns.append(column)
        return torch.stack(columns, dim=1)


class DetectorBackend(LabelBackend):
    def __init__(self, source: ModelSource, options: ScoringOptions) -> None:
        super().__init__(source, options)
        output = "its highest confidence for the class, or 0 if it detected none"
        self.description = self.describe_labels("confidence", "more confidently detected as “{}”", output)

    def compute_scores(self, outputs: Any) -> torch.Tensor:
        detections = self.model.processor.post_process_object_detection(outputs, threshold=0.0)
        rows = [
            [
                max(image["scores"][image["labels"] == index].tolist(), default=0.0)
                for index in self.class_indices.values()
            ]
            for image in detections
        ]
        return torch.tensor(rows, dtype=torch.float64)


BACKEND_CLASSES: dict[Task, Callable[[ModelSource, ScoringOptions], ScorerBackend]] = {
    Task.IMAGE_TEXT: ImageTextBackend,
    Task.CLASSIFIER: ClassifierBackend,
    Task.DETECTOR: DetectorBackend,
}


def _describe_prompts(options: ScoringOptions) -> tuple[list[Outcome], str, list[Reference]]:
    """Return the arguments of `build_description`. The subtracted reference, if there is one, comes first."""
    outcomes = [Outcome(name, "cosine similarity", f"nearer to “{text}”") for name, text in options.prompts]
    references = [
        Reference(column, text, is_subtracted=False)
        for column, text in NEUTRAL_PROMPTS.items()
        if text != options.reference_prompt
    ]
    output = "the cosine similarity of each image to each prompt"
    if options.reference_prompt:
        references.insert(0, Reference(SUBTRACTED_COLUMN, options.reference_prompt, is_subtracted=True))
        output += f", minus that to “{options.reference_prompt}”"
    return outcomes, output, references


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float64)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
