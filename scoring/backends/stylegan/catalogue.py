"""The models that can be asked for by name, and the size limit of a checkpoint file. It imports no torch."""

import io
from typing import IO

from faceaudit.exceptions import InputError

MAX_CHECKPOINT_BYTES = 4 * 10**9
PAPER_MODEL = "stylegan3-r-ffhq-1024x1024"
OFFICIAL = [
    *(f"stylegan3-{kind}-{data}" for data in ("ffhq-1024x1024", "ffhqu-1024x1024", "ffhqu-256x256") for kind in "rt"),
    *(f"stylegan2-ffhq-{side}x{side}" for side in (1024, 512, 256)),
]
# name: (resolution, channel base)
CONTROLS = {"untrained-64": (64, 2048), "untrained-256": (256, 16384), "untrained-1024": (1024, 32768)}

INPUT_SPANS = {"trained": "-1 to 1", "bytes": "0 to 255"}
INPUT_RANGES = {
    "trained": f"trained: {INPUT_SPANS['trained']}, as the model was trained",
    "bytes": f"bytes: {INPUT_SPANS['bytes']}, as in the paper's scripts",
}

LICENCE_NOTICE = (
    "The official models are NVIDIA's, and are not part of faceaudit. NVIDIA licenses them for "
    "non-commercial use only, meaning research or evaluation. Read the licence before you download one:"
)
LICENCE_URLS = {
    "stylegan3": "https://github.com/NVlabs/stylegan3/blob/main/LICENSE.txt",
    "stylegan2": "https://github.com/NVlabs/stylegan2/blob/master/LICENSE.txt",
}


def get_model_family(official_name: str) -> str:
    return official_name.partition("-")[0]


def get_default_framing(model_name: str) -> str:
    """Return the framing of the model's training images. An official model is recognised by its file name too."""
    if model_name.removesuffix(".pkl") not in OFFICIAL:
        return "centre"
    return "ffhqu" if "-ffhqu-" in model_name else "ffhq"


def validate_checkpoint_size(file: IO[bytes], name: str) -> None:
    """Raise `InputError` if `file` exceeds `MAX_CHECKPOINT_BYTES`, and otherwise rewind it. It reads no content."""
    file.seek(0, io.SEEK_END)
    if file.tell() > MAX_CHECKPOINT_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_CHECKPOINT_BYTES // 10**9} GB for a checkpoint.")
    file.seek(0)
