"""Unpickling without code execution: no global that a pickle references is imported or called."""

import io
import pickle
import pickletools
import re
import zipfile
from typing import IO, Any

import numpy as np
import torch

from faceaudit.exceptions import InputError
from scoring.backends.stylegan.catalogue import MAX_CHECKPOINT_BYTES

MAPPING_CLASSES = {"collections.OrderedDict", "dnnlib.util.EasyDict"}
EXPECTED_MODULES = {"torch", "torch_utils", "dnnlib", "numpy", "training", "collections"}
EXPECTED_GLOBALS = {"builtins.set", "__builtin__.set", "_codecs.encode", "copyreg._reconstructor"}
STORAGE_TYPES = {
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
}


class PickledCall:
    """The name, arguments and state of a call in a pickle, which is not executed."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> "PickledCall":
        call = super().__new__(cls)
        call.args = args
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "PickledCall":
        return self

    def _discard_items(self, *items: Any) -> None:
        """Unpickling fills containers through the methods below. No such container holds weights."""

    __setitem__ = append = extend = add = _discard_items


class RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self._file = file
        # The globals that the file references and that checkpoints normally do not.
        self.unexpected_globals: set[str] = set()

    def load(self) -> Any:
        """Validate the opcodes first: `pickle` allocates for any length or memo index that a corrupt file states."""
        start_offset = self._file.tell()
        for opcode_count, (opcode, argument, _) in enumerate(pickletools.genops(self._file)):
            if opcode.name in ("PUT", "LONG_BINPUT") and isinstance(argument, int) and argument > opcode_count:
                raise pickle.UnpicklingError(f"memo index {argument} is out of range")
        self._file.seek(start_offset)
        return super().load()

    def find_class(self, module: str, name: str) -> type:
        full_name = f"{module}.{name}"
        # A new class each time, because a pickle can set attributes on any global that it references.
        if full_name in MAPPING_CLASSES:
            return type("Mapping", (dict,), {})
        if module.partition(".")[0] not in EXPECTED_MODULES and full_name not in EXPECTED_GLOBALS:
            self.unexpected_globals.add(full_name)
        return type("PickledCall", (PickledCall,), {"name": full_name})


class LegacyUnpickler(RestrictedUnpickler):
    """Creates an empty tensor for each storage key. `load_legacy_format` fills it from the bytes after the pickles."""

    def __init__(self, file: IO[bytes], storages: dict[str, torch.Tensor]) -> None:
        super().__init__(file)
        self.storages = storages

    def persistent_load(self, persistent_id: tuple[Any, ...]) -> Any:
        match persistent_id:
            case "storage", storage_type, key, _, _, None if storage_type.name in STORAGE_TYPES:
                return self.storages.setdefault(key, torch.empty(0, dtype=STORAGE_TYPES[storage_type.name]))
        raise InputError("it holds something other than plain floating-point tensors")


def get_attributes(call: Any) -> dict[str, Any]:
    """Return the attributes of a pickled module or network."""
    if not isinstance(call, PickledCall):
        return {}
    is_persistent = call.name == "torch_utils.persistence._reconstruct_persistent_obj"
    state = call.args[0]["state"] if is_persistent else call.state
    return state if isinstance(state, dict) else {}


def load_legacy_format(file: IO[bytes]) -> Any:
    """Load PyTorch's pre-1.6 format, which pickled tensors still use and which PyTorch loads only unrestricted.

    It is five pickles (magic number, version, system information, content, storage keys), followed by each storage's
    length and values.
    """
    storages: dict[str, torch.Tensor] = {}
    pickles = []
    for _ in range(5):
        unpickler = LegacyUnpickler(file, storages)
        pickles.append(unpickler.load())
        if unpickler.unexpected_globals:
            raise InputError(
                f"it references {min(unpickler.unexpected_globals)}, and code in a checkpoint is never run"
            )
    *_, content, keys = pickles
    for storage in (storages[key] for key in keys):
        element_count = int.from_bytes(file.read(8), "little")
        data = bytearray(file.read(element_count * storage.itemsize))
        storage.data = torch.frombuffer(data, dtype=storage.dtype, count=element_count)
    return content


def load_zip_format(file: IO[bytes]) -> Any:
    """Load PyTorch's zip format, restricted to tensors and plain containers."""
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_CHECKPOINT_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_CHECKPOINT_BYTES // 10**9} GB")
    file.seek(0)
    try:
        return torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        global_match = re.search(r"GLOBAL (\S+)", str(error))
        if global_match is None:
            raise
        raise InputError(f"it references {global_match[1]}, and code in a checkpoint is never run") from None


def convert_tensor(tensor: torch.Tensor) -> np.ndarray:
    """Return `tensor` as float32. With a stride of 0, a small storage could expand to any size, so that is rejected."""
    if tensor.nbytes > tensor.untyped_storage().nbytes():
        raise InputError(f"it has a tensor of shape {tuple(tensor.shape)}, which is larger than its stored values")
    return tensor.detach().float().numpy()


def to_array(call: PickledCall) -> np.ndarray:
    """Return the floating-point array or tensor that `call` would construct."""
    match call.name.replace("numpy._core", "numpy.core"):
        case "torch._utils._rebuild_parameter":
            return to_array(call.args[0])
        case "torch._utils._rebuild_tensor_v2":
            storage, offset, shape, strides = call.args[:4]
            if isinstance(storage, PickledCall) and storage.name == "torch.storage._load_from_bytes":
                storage = load_legacy_format(io.BytesIO(_decode_bytes(storage.args[0])))
            return convert_tensor(torch.as_strided(storage, shape, strides, offset))
        case "numpy.core.multiarray._reconstruct":
            _, shape, dtype, is_fortran_order, data = call.state
            return _decode_floats(data, dtype).reshape(shape, order="F" if is_fortran_order else "C")
        case "numpy.core.numeric._frombuffer":
            data, dtype, shape, order = call.args[:4]
            return _decode_floats(data, dtype).reshape(shape, order=order)
        case "numpy.core.multiarray.scalar":
            return _decode_floats(call.args[1], call.args[0]).reshape(())
    raise InputError(f"it has a call to {call.name} in place of a weight, and code in a checkpoint is never run")


def _decode_floats(data: Any, dtype: PickledCall) -> np.ndarray:
    if dtype.args[0] not in ("f2", "f4", "f8"):
        raise InputError(f"it has weights of type {dtype.args[0]}, not floating point")
    return np.frombuffer(_decode_bytes(data), f"{dtype.state[1]}{dtype.args[0]}").astype(np.float32)


def _decode_bytes(data: Any) -> bytes:
    # Pickle protocol 2 encodes bytes as Latin-1 text.
    text = data.args[0] if isinstance(data, PickledCall) and data.name == "_codecs.encode" else data
    return text.encode("latin1") if isinstance(text, str) else text
