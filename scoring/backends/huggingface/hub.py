"""Resolving a model on the Hugging Face hub, and downloading it into the hub's standard cache."""

import io
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import huggingface_hub
from huggingface_hub import constants, errors
from tqdm import tqdm

from faceaudit.exceptions import InputError
from scoring.backends.huggingface import model_files
from scoring.backends.huggingface.catalogue import HUB_PREFIX

MAX_DOWNLOAD_BYTES = 20 * 10**9
REQUEST_TIMEOUT_SECONDS = 20
POLL_SECONDS = 0.5
MAX_ETAG_TIMEOUT_SECONDS = 3600
CONNECTION_ERRORS = (httpx2.TransportError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError)

# The hub's HTTP client raises OverflowError for a timeout of over 24 days, which is a usual way to ask for none.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_ETAG_TIMEOUT_SECONDS)


class HubModel(NamedTuple):
    repo_id: str
    # A full commit hash.
    revision: str
    licence: str
    # In bytes, by name, for the files that loading needs.
    file_sizes: dict[str, int]
    config: dict[str, Any]


def resolve_model(model_name: str) -> HubModel:
    """Look up hf:ORG/NAME[@REVISION] and fetch its configuration. With no network, a cached copy serves."""
    repo_id, _, revision = model_name.removeprefix(HUB_PREFIX).partition("@")
    with _translate_hub_errors(model_name):
        try:
            info = huggingface_hub.HfApi().model_info(
                repo_id, revision=revision or None, files_metadata=True, timeout=REQUEST_TIMEOUT_SECONDS
            )
        except CONNECTION_ERRORS:
            cached_config = huggingface_hub.try_to_load_from_cache(
                repo_id, model_files.CONFIG_FILE, revision=revision or None
            )
            if not isinstance(cached_config, str):
                raise
            return _read_cached_model(model_name, repo_id, Path(cached_config).parent)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
        file_sizes = {name: sizes[name] for name in model_files.select_model_files(sizes, model_name)}
        if sum(file_sizes.values()) > MAX_DOWNLOAD_BYTES:
            raise InputError(f"{model_name} is larger than the limit of {MAX_DOWNLOAD_BYTES // 10**9} GB.")
        # By the requested name and not the commit, so that the cache can resolve that name with no network.
        config_path = Path(huggingface_hub.hf_hub_download(repo_id, model_files.CONFIG_FILE, revision=revision or None))
    licence = str(info.card_data.get("license") or "") if info.card_data else ""
    config = model_files.read_config(config_path, model_name)
    return HubModel(repo_id, config_path.parent.name, licence, file_sizes, config)


def get_snapshot_directory(repo_id: str, revision: str) -> Path:
    """Return the cache directory of a revision that `download_model` has fetched."""
    return Path(str(huggingface_hub.try_to_load_from_cache(repo_id, model_files.CONFIG_FILE, revision=revision))).parent


def download_model(repo_id: str, revision: str, file_sizes: Mapping[str, int]) -> Iterator[int]:
    """Fetch the files that the cache lacks, and yield the bytes that it holds. Closing the generator aborts."""
    missing_names = [
        name
        for name in file_sizes
        if not isinstance(huggingface_hub.try_to_load_from_cache(repo_id, name, revision=revision), str)
    ]
    if not missing_names:
        return
    total_bytes = sum(file_sizes.values())
    byte_count = total_bytes - sum(file_sizes[name] for name in missing_names)
    cancelled = threading.Event()

    class ByteCounter(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO()})

        def update(self, increment: float | None = 1) -> None:
            nonlocal byte_count
            if cancelled.is_set():
                raise CancelledError
            byte_count += int(increment or 0)

    def download_files() -> None:
        for name in missing_names:
            huggingface_hub.hf_hub_download(repo_id, name, revision=revision, tqdm_class=ByteCounter)

    yield byte_count
    with _translate_hub_errors(HUB_PREFIX + repo_id), ThreadPoolExecutor(1) as executor:
        download = executor.submit(download_files)
        try:
            while wait([download], POLL_SECONDS).not_done:
                yield min(byte_count, total_bytes)
        finally:
            cancelled.set()
        download.result()
    yield total_bytes


def _read_cached_model(model_name: str, repo_id: str, directory: Path) -> HubModel:
    names = model_files.list_file_names(directory, model_name)
    if not any(name.endswith(".safetensors") for name in names):
        raise errors.LocalEntryNotFoundError("the cache has no weights")
    file_sizes = {name: (directory / name).stat().st_size for name in model_files.select_model_files(names, model_name)}
    config = model_files.read_config(directory / model_files.CONFIG_FILE, model_name)
    return HubModel(repo_id, directory.name, model_files.read_licence(directory), file_sizes, config)


@contextmanager
def _translate_hub_errors(model_name: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"“{model_name}” should be hf:ORG/NAME or hf:ORG/NAME@REVISION.") from None
    except errors.GatedRepoError:
        raise InputError(
            f"{model_name} is gated. Accept its terms on its Hugging Face page, and set HF_TOKEN to an access token "
            "of that account."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{model_name} names a revision that the model does not have.") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{model_name} was not found on Hugging Face. Check its spelling. A private model needs HF_TOKEN."
        ) from None
    except CONNECTION_ERRORS as error:
        raise InputError(
            f"Hugging Face could not be reached, and {model_name} is not in this machine's cache. Check the network "
            f"and HF_HUB_OFFLINE, or give a directory that holds the model. ({error})"
        ) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = "The model or revision is unknown, private or gated." if status in (401, 403, 404) else "Try again."
        raise InputError(f"Hugging Face answered {status} for {model_name}. {advice}") from None
