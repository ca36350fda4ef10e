"""The Hugging Face models that the admin offers. Each is tested against transformers' own output."""

from typing import NamedTuple

from scoring.backends.base import Task

HUB_PREFIX = "hf:"


class CatalogueEntry(NamedTuple):
    title: str
    task: Task
    licence: str
    megabytes: int


TESTED_MODELS = {
    "hf:google/siglip-base-patch16-224": CatalogueEntry("SigLIP base", Task.IMAGE_TEXT, "Apache-2.0", 815),
    "hf:google/siglip2-base-patch16-224": CatalogueEntry("SigLIP 2 base", Task.IMAGE_TEXT, "Apache-2.0", 1539),
    "hf:laion/CLIP-ViT-B-32-laion2B-s34B-b79K": CatalogueEntry("LAION CLIP ViT-B/32", Task.IMAGE_TEXT, "MIT", 608),
    "hf:google/vit-base-patch16-224": CatalogueEntry("ViT base, ImageNet", Task.CLASSIFIER, "Apache-2.0", 346),
    "hf:facebook/detr-resnet-50": CatalogueEntry("DETR ResNet-50, COCO", Task.DETECTOR, "Apache-2.0", 166),
}
