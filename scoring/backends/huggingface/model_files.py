"""The files of a model in Hugging Face's format, read without transformers. None of them may be code or a pickle."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from faceaudit.exceptions import InputError
from faceaudit.lib.hashing import compute_fingerprint
from scoring.backends.base import Task

CONFIG_FILE = "config.json"
WEIGHTS_FILE, WEIGHTS_INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
WEIGHTS_SHARD = re.compile(r"model-\d+-of-\d+\.safetensors")
# What configures a model, its image processor and its tokenizer.
SETTINGS_FILES = (
    *(CONFIG_FILE, WEIGHTS_INDEX_FILE, "preprocessor_config.json", "processor_config.json"),
    *("tokenizer_config.json", "tokenizer.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.json", "vocab.txt", "merges.txt", "spiece.model", "tokenizer.model", "sentencepiece.bpe.model"),
)
MODEL_CARD_FILE = "README.md"
# With one of these in config.json, transformers would load other files than the weights, or kernels from the hub.
REFUSED_CONFIG_KEYS = ("transformers_weights", "quantization_config")


def select_weights_files(names: Collection[str], model_name: str) -> list[str]:
    if WEIGHTS_FILE in names:
        return [WEIGHTS_FILE]
    shards = sorted(name for name in names if WEIGHTS_SHARD.fullmatch(name))
    if not shards or WEIGHTS_INDEX_FILE not in names:
        raise InputError(
            f"{model_name} has no {WEIGHTS_FILE}. Only safetensors weights are read, since others can run code."
        )
    return shards


def select_model_files(names: Collection[str], model_name: str) -> list[str]:
    """Return those of `names` that loading the model needs, and its model card."""
    if CONFIG_FILE not in names:
        raise InputError(f"{model_name} has no {CONFIG_FILE}, so it is not a model in the format of transformers.")
    settings_files = [name for name in (*SETTINGS_FILES, MODEL_CARD_FILE) if name in names]
    return settings_files + select_weights_files(names, model_name)


def list_file_names(directory: Path, model_name: str) -> list[str]:
    if not directory.is_dir():
        raise InputError(f"The directory of {model_name}, {directory}, is not on this machine.")
    return [path.name for path in directory.iterdir() if path.is_file()]


def read_config(path: Path, model_name: str) -> dict[str, Any]:
    config = _read_json_object(path, model_name)
    labels = config.get("id2label") or {}
    if not isinstance(labels, dict) or not all(key.isdecimal() and isinstance(labels[key], str) for key in labels):
        raise InputError(f"The id2label in the {CONFIG_FILE} of {model_name} must map class numbers to names.")
    if not isinstance(config.get("architectures") or [], list):
        raise InputError(f"The architectures in the {CONFIG_FILE} of {model_name} must be a list.")
    for key in REFUSED_CONFIG_KEYS:
        if config.get(key):
            raise InputError(f"{model_name} sets {key} in its {CONFIG_FILE}. Only plain safetensors weights are read.")
    return config


def detect_task(config: Mapping[str, Any], model_name: str) -> Task:
    architecture = str((config.get("architectures") or [""])[0])
    if architecture.endswith("ForObjectDetection"):
        return Task.DETECTOR
    # timm's classifiers have a configuration of their own, which transformers also reads.
    if architecture.endswith("ForImageClassification") or (config.get("pretrained_cfg") and config.get("num_classes")):
        return Task.CLASSIFIER
    if "text_config" in config and "vision_config" in config and (not architecture or architecture.endswith("Model")):
        return Task.IMAGE_TEXT
    raise InputError(
        f"{model_name} is a {architecture or config.get('model_type', 'model of an unknown type')}, and not an "
        f"{Task.IMAGE_TEXT} like CLIP, an {Task.CLASSIFIER} or an {Task.DETECTOR}."
    )


def read_licence(directory: Path) -> str:
    """Return the licence in the model card's header, if there is one."""
    card = directory / MODEL_CARD_FILE
    match = re.search(r"^license: *(\S.*)$", card.read_text(errors="replace"), re.MULTILINE) if card.is_file() else None
    return match[1].strip() if match else ""


def hash_weights(directory: Path, model_name: str) -> str:
    """Return the SHA-256 of the weights file, which the hub shows too, or of all the shards in order."""
    names = list_file_names(directory, model_name)
    if "adapter_config.json" in names:
        raise InputError(f"{model_name} holds an adapter. Merge it into its base model, and save that.")
    weights_files = select_weights_files(names, model_name)
    if weights_files != [WEIGHTS_FILE]:
        weight_map = _read_json_object(directory / WEIGHTS_INDEX_FILE, model_name).get("weight_map", {})
        if not isinstance(weight_map, dict) or set(map(str, weight_map.values())) != set(weights_files):
            raise InputError(f"The {WEIGHTS_INDEX_FILE} of {model_name} names other files than its safetensors shards.")
    digest = hashlib.sha256()
    for name in weights_files:
        with (directory / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def hash_settings(directory: Path) -> str:
    paths = [directory / name for name in SETTINGS_FILES]
    return compute_fingerprint(
        {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}
    )


def _read_json_object(path: Path, model_name: str) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
        # Raises `UnicodeEncodeError` for a lone surrogate, which JSON can escape but no page can display.
        json.dumps(content, ensure_ascii=False).encode()
        return content
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The {path.name} of {model_name} is not a JSON object: {error}") from None
