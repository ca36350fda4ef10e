"""Loading a model and its processors with transformers, from a local directory and with no remote code."""

import bisect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
import transformers
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.lib.devices import configure_inference, select_device
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_truncated_list
from scoring.backends.base import ModelSource, Task
from scoring.backends.huggingface import model_files

AUTO_CLASS_NAMES = {
    Task.IMAGE_TEXT: "AutoModelForZeroShotImageClassification",
    Task.CLASSIFIER: "AutoModelForImageClassification",
    Task.DETECTOR: "AutoModelForObjectDetection",
}
LOAD_OPTIONS: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
# Pillow's resizing is what most models were trained with. torchvision's moves a cosine similarity by up to 1e-4.
PROCESSOR_BACKEND = "pil"
PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "cuda": 128 * 224**2}
MAX_BATCH_SIZE = 128

ModelInputs = Mapping[str, torch.Tensor]

# A model stays loaded for as long as a backend holds it, so another prompt or label loads nothing.
_loaded_models: WeakValueDictionary[ModelSource, LoadedModel] = WeakValueDictionary()


def load_model(source: ModelSource) -> LoadedModel:
    model = _loaded_models.get(source)
    if model is None or model.settings_digest != model_files.hash_settings(model.directory):
        model = _loaded_models[source] = LoadedModel(source)
    return model


class LoadedModel:
    def __init__(self, source: ModelSource) -> None:
        self.name, self.directory = source.name, Path(source.location)
        if model_files.hash_weights(self.directory, self.name) != source.sha256:
            raise InputError(f"The weights of {self.name} have changed since this scoring began. Start a new scoring.")
        model_files.read_config(self.directory / model_files.CONFIG_FILE, self.name)
        self.settings_digest = model_files.hash_settings(self.directory)
        self.text_embeddings: dict[str, np.ndarray] = {}
        self.device = torch.device(select_device().name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with self._translate_load_errors():
            self.network = self._load_network(source.task).to(self.device).eval()
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                self.directory, backend=PROCESSOR_BACKEND, **LOAD_OPTIONS
            )
        self.identity = compute_fingerprint(
            ["huggingface", source.sha256, self.settings_digest, type(self.processor).__name__, "float32"]
        )
        pixel_values = self.prepare_image(np.zeros((256, 256, 3), np.uint8))["pixel_values"]
        # A model that takes a sequence of patches has no fixed input size.
        self.input_size: int | None = min(pixel_values.shape[2:]) if pixel_values.ndim == 4 else None
        batch_size = PIXELS_PER_BATCH[self.device.type] * 3 // pixel_values.numel()
        self.batch_size = min(max(1, batch_size), MAX_BATCH_SIZE)

    @cached_property
    def tokenizer(self) -> Any:
        with self._translate_load_errors():
            return transformers.AutoTokenizer.from_pretrained(self.directory, **LOAD_OPTIONS)

    @cached_property
    def central_crop(self) -> float | None:
        """`ScorerDescription.central_crop`, measured: processors configure their crop in too many ways to read it."""
        width, height = 400, 800
        blank = np.zeros((height, width, 3), np.uint8)
        blank_input = self.prepare_image(blank)["pixel_values"]

        def is_visible(row_count: int) -> bool:
            marked = blank.copy()
            marked[:row_count] = 255
            return not torch.equal(self.prepare_image(marked)["pixel_values"], blank_input)

        hidden_row_count = bisect.bisect_left(range(1, height // 2), True, key=is_visible)
        if hidden_row_count < (height - width) // 4:
            return None
        # The resampling filter reaches about one input pixel beyond each edge of the crop.
        filter_reach = 2 / (self.input_size or width)
        side = (height - 2 * hidden_row_count) / width - filter_reach
        return 1.0 if side > 1 - filter_reach else side

    def prepare_image(self, pixels: np.ndarray) -> ModelInputs:
        """Return the inputs for a batch of one."""
        return dict(self.processor(images=[Image.fromarray(pixels)], return_tensors="pt"))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return embeddings of shape (text, dimension). Each text is encoded once, and alone."""
        new_inputs = {text: self._tokenize_text(text) for text in texts if text not in self.text_embeddings}
        for text, inputs in new_inputs.items():
            embeddings = self.run_batch([inputs], lambda batch: self.network.get_text_features(**batch).pooler_output)
            self.text_embeddings[text] = embeddings[0]
        return np.stack([self.text_embeddings[text] for text in texts])

    def run_batch(self, images: Sequence[ModelInputs], forward: Callable[[ModelInputs], torch.Tensor]) -> np.ndarray:
        """Return a row of `forward`'s result for each input. Only equal shapes run together, so none is padded."""
        indices_by_shape: dict[tuple[torch.Size, ...], list[int]] = {}
        for index, inputs in enumerate(images):
            indices_by_shape.setdefault(tuple(tensor.shape for tensor in inputs.values()), []).append(index)
        rows: dict[int, np.ndarray] = {}
        for indices in indices_by_shape.values():
            rows.update(
                zip(indices, self._run_equal_shapes([images[index] for index in indices], forward), strict=True)
            )
        return np.stack([rows[index] for index in range(len(images))])

    def _tokenize_text(self, text: str) -> ModelInputs:
        max_length = min(self.network.config.text_config.max_position_embeddings, self.tokenizer.model_max_length)
        token_count = len(self.tokenizer(text)["input_ids"])
        if token_count > max_length:
            raise InputError(
                f"The prompt “{textwrap.shorten(text, 80)}” has {token_count} tokens, and {self.name} reads at most "
                f"{max_length}. Shorten it."
            )
        if self.tokenizer.unk_token_id in self.tokenizer(text, add_special_tokens=False)["input_ids"]:
            raise InputError(f"The prompt “{text}” has words or characters that the tokenizer of {self.name} lacks.")
        # SigLIP pools the last position, so its embedding is right only with the padding that it was trained with.
        padding = "max_length" if "siglip" in self.network.config.model_type else False
        return dict(
            self.tokenizer([text], padding=padding, max_length=max_length, truncation=True, return_tensors="pt")
        )

    def _run_equal_shapes(
        self, images: Sequence[ModelInputs], forward: Callable[[ModelInputs], torch.Tensor]
    ) -> np.ndarray:
        try:
            with configure_inference():
                batch = {key: torch.cat([inputs[key] for inputs in images]).to(self.device) for key in images[0]}
                return forward(batch).cpu().numpy()
        except torch.OutOfMemoryError:
            if len(images) == 1:
                raise
        self.batch_size = half = len(images) // 2
        return np.concatenate([self._run_equal_shapes(part, forward) for part in (images[:half], images[half:])])

    def _load_network(self, task: Task) -> Any:
        network, loading_info = getattr(transformers, AUTO_CLASS_NAMES[task]).from_pretrained(
            self.directory,
            use_safetensors=True,
            dtype=torch.float32,
            # These override config.json, where either could name a kernel that would be fetched from the hub and run.
            attn_implementation=None,
            experts_implementation=None,
            output_loading_info=True,
            **LOAD_OPTIONS,
        )
        missing_keys = sorted(key for key in loading_info["missing_keys"] if "num_batches_tracked" not in key)
        if missing_keys:
            raise InputError(
                f"{self.name} has no weights for {format_truncated_list(missing_keys, 3)}, which would be random."
            )
        return network

    @contextmanager
    def _translate_load_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise InputError(f"{self.name} needs code from its own repository, which is never run.") from None
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"transformers could not load {self.name}: {type(error).__name__}: {cause}") from error
