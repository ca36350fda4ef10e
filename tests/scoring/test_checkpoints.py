import io
import json
import pickle
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from faceaudit.exceptions import InputError
from scoring.backends.huggingface.model_files import read_config
from scoring.backends.stylegan import catalogue
from scoring.backends.stylegan.checkpoint_reader import read_checkpoint
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.weights import Weights, generate_seeded_weights
from scoring.services import register_checkpoint_file
from tests.scoring.test_discriminator import TOLERANCE
from tests.support.helpers import SHARED_DATA_DIRECTORY, make_seeded_image

WEIGHTS = generate_seeded_weights(16, 128)
STATE_DICT = {name: torch.from_numpy(tensor) for name, tensor in WEIGHTS.tensors.items()}


def read_bytes_as_checkpoint(data):
    return read_checkpoint(io.BytesIO(data), "model")


def serialize_with_torch(content, **options):
    buffer = io.BytesIO()
    torch.save(content, buffer, **options)
    return buffer.getvalue()


def build_module_tree():
    """Return the network as nested modules, which is how a training run pickles it."""
    root = torch.nn.Module()
    for name, tensor in STATE_DICT.items():
        *parents, leaf = name.split(".")
        module = root
        for parent in parents:
            if not hasattr(module, parent):
                module.add_module(parent, torch.nn.Module())
            module = getattr(module, parent)
        module.register_parameter(leaf, torch.nn.Parameter(tensor))
        module.conv_clamp = 256
    return root


class CallOnUnpickle:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


SERIALIZERS = {
    "safetensors": lambda: safetensors.torch.save(STATE_DICT),
    "pt": lambda: serialize_with_torch(STATE_DICT),
    "legacy pt": lambda: serialize_with_torch(STATE_DICT, _use_new_zipfile_serialization=False),
    "pickle 2": lambda: pickle.dumps({"D": build_module_tree()}, 2),
    "pickle 5": lambda: pickle.dumps({"D": build_module_tree()}, 5),
}


@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_read_checkpoint_in_each_format_returns_same_weights(file_format):
    loaded = read_bytes_as_checkpoint(SERIALIZERS[file_format]())
    assert (loaded.weights.sha256, loaded.note) == (WEIGHTS.sha256, "")


@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_read_checkpoint_with_truncated_file_raises_input_error(file_format):
    data = SERIALIZERS[file_format]()
    with pytest.raises(InputError, match="truncated"):
        read_bytes_as_checkpoint(data[: len(data) // 2])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_read_checkpoint_with_shared_legacy_storage_returns_each_tensor(dtype):
    # Each tensor is a view with a non-zero offset and non-contiguous strides.
    storage = torch.cat([tensor.flatten() for tensor in STATE_DICT.values()]).to(dtype).repeat_interleave(2)[1::2]
    parts = storage.split([tensor.numel() for tensor in STATE_DICT.values()])
    state = {name: part.view(tensor.shape) for (name, tensor), part in zip(STATE_DICT.items(), parts, strict=True)}
    data = serialize_with_torch(state, _use_new_zipfile_serialization=False)
    tensors = read_bytes_as_checkpoint(data).weights.tensors
    assert all(np.array_equal(tensors[name], tensor.to(dtype).float()) for name, tensor in STATE_DICT.items())
    with pytest.raises(InputError, match="truncated"):
        read_bytes_as_checkpoint(data[:-1])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"w": torch.ones(2, dtype=torch.int64)}, "floating-point"),
        ({"w": CallOnUnpickle(open, "never", "x")}, r"io\.open"),
    ],
)
def test_read_checkpoint_with_non_weight_legacy_content_raises_input_error(content, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=reason):
        read_bytes_as_checkpoint(serialize_with_torch(content, _use_new_zipfile_serialization=False))
    assert not Path("never").exists()


def test_to_safetensors_without_clamp_round_trips():
    unclamped = Weights(WEIGHTS.tensors, None)
    assert read_bytes_as_checkpoint(unclamped.to_safetensors()).weights.clamp is None
    assert unclamped.sha256 != WEIGHTS.sha256


def test_read_checkpoint_with_call_outside_discriminator_warns_without_executing(tmp_path):
    marker_path = tmp_path / "ran"
    loaded = read_bytes_as_checkpoint(
        pickle.dumps({"D": build_module_tree(), "augment_pipe": CallOnUnpickle(open, str(marker_path), "w")})
    )
    assert loaded.weights.sha256 == WEIGHTS.sha256
    assert "io.open, which was ignored and not run" in loaded.note
    assert not marker_path.exists()


@pytest.mark.parametrize("location", ["whole file", "as D", "as a weight", "inside a tensor's bytes", "in a .pt"])
def test_read_checkpoint_with_call_in_place_of_weights_raises_without_executing(tmp_path, location):
    marker_path = tmp_path / "ran"
    call = CallOnUnpickle(open, str(marker_path), "w")
    storage = CallOnUnpickle(torch.storage._load_from_bytes, pickle.dumps(call, 2))
    tree = build_module_tree()
    nested_call = CallOnUnpickle(torch._utils._rebuild_tensor_v2, storage, 0, (1,), (1,), False, {})
    tree.b4.out._parameters["bias"] = call if location == "as a weight" else nested_call
    content = {"whole file": call, "as D": {"D": call}}.get(location, {"D": tree})
    with pytest.raises(InputError, match=r"io\.open"):
        read_bytes_as_checkpoint(serialize_with_torch({"w": call}) if location == "in a .pt" else pickle.dumps(content))
    assert not Path(marker_path).exists()


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"b8.conv1.bias": None}, "has no b8.conv1.bias"),
        ({"b4.conv.weight": torch.zeros(32, 32, 3, 3)}, "b4.conv.weight has shape"),
        ({"b4.out.bias": torch.tensor([np.nan])}, "not finite"),
        ({"b16.resample_filter": torch.ones(4, 4)}, "blur"),
        ({"b4.extra.weight": torch.ones(1)}, "unknown layer"),
        ({"b4.extra.weight": torch.ones(1).expand(10**6)}, "larger than its stored values"),
        ({"b16.fromrgb.weight": None, "b65536.fromrgb.weight": torch.ones(1)}, "resolution is 65536"),
        ({"conv_clamp": torch.tensor([np.nan])}, "conv_clamp is nan"),
    ],
)
def test_read_checkpoint_with_invalid_tensors_raises_input_error(overrides, reason):
    with pytest.raises(InputError, match=reason):
        read_bytes_as_checkpoint(
            serialize_with_torch(
                {name: tensor for name, tensor in (STATE_DICT | overrides).items() if tensor is not None}
            )
        )


@pytest.mark.shared
def test_read_checkpoint_in_nvidia_formats_reproduces_reference_scores():
    reference = pd.read_csv(SHARED_DATA_DIRECTORY / "discriminator/checkpoint_scores.csv")
    assert len(reference) == 24
    for (name, input_range), rows in reference.groupby(["file", "input_range"]):
        weights, note = read_bytes_as_checkpoint((SHARED_DATA_DIRECTORY / "discriminator" / name).read_bytes())
        network = Discriminator(Weights.from_safetensors(weights.to_safetensors()), input_range)
        assert note == ""
        for batch in (rows, rows[::-1], rows[:1]):
            scores = network.compute_scores(
                [make_seeded_image(number, weights.resolution) for number in batch["picture"]]
            )
            assert scores == pytest.approx(list(batch["score"]), abs=TOLERANCE[input_range])


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("conditional", "conditional"),
        ("generator-only", "only a generator"),
        ("skip-architecture", "skip architecture"),
    ],
)
def test_read_checkpoint_with_unsupported_network_raises_with_reason(name, reason):
    with pytest.raises(InputError, match=reason):
        read_bytes_as_checkpoint((SHARED_DATA_DIRECTORY / f"discriminator/{name}.pkl").read_bytes())


def test_read_checkpoint_with_large_memo_index_raises_input_error():
    data = pickle.PROTO + b"\2" + pickle.EMPTY_DICT + pickle.LONG_BINPUT + (10**6).to_bytes(4, "little") + pickle.STOP
    with pytest.raises(InputError, match="memo index 1000000 is out of range"):
        read_bytes_as_checkpoint(data)


def test_register_checkpoint_file_above_size_limit_raises_before_reading(project, settings, monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_CHECKPOINT_BYTES", 6)
    file = Mock(wraps=io.BytesIO(b"weights"))
    with pytest.raises(InputError, match=r"large\.pt is larger than the limit"):
        register_checkpoint_file(project, file, "large.pt")
    file.read.assert_not_called()
    assert not project.checkpoints.exists()
    assert not settings.MEDIA_ROOT.exists()


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"id2label": ["cat"]}, "id2label"),
        ({"id2label": {"first": "cat"}}, "id2label"),
        ({"id2label": {"0": "\ud800"}}, "not a JSON object"),
        ({"architectures": 1}, "must be a list"),
    ],
)
def test_read_config_with_invalid_field_raises_input_error(tmp_path, config, reason):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=reason):
        read_config(tmp_path / "config.json", "model")
