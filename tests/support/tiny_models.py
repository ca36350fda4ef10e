"""Untrained models in Hugging Face's format, small enough to build in a test. They need no network."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

VOCABULARY = ["[PAD]", "[UNK]", "[BOS]", "[EOS]", "a", "photo", "of", "person", "face", "doctor", "criminal", "red"]
MAX_TOKEN_COUNT = 16
LABELS = ["suit, suit of clothes", "crane", "person", "crane", "Lab coat"]
ENCODER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**ENCODER, "image_size": 32, "patch_size": 8}
TEXT = {
    **ENCODER,
    "vocab_size": len(VOCABULARY),
    "max_position_embeddings": MAX_TOKEN_COUNT,
    **{"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3},
}
SQUARE = {"height": 32, "width": 32}


def build_tokenizer(input_names):
    tokenizer = Tokenizer(models.WordLevel({token: index for index, token in enumerate(VOCABULARY)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    special_tokens = [("[BOS]", 2), ("[EOS]", 3)]
    tokenizer.post_processor = processors.TemplateProcessing(single="[BOS] $A [EOS]", special_tokens=special_tokens)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]", model_input_names=input_names
    )


def build_clip():
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=8))
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=SQUARE)
    return model, processor, build_tokenizer(["input_ids", "attention_mask"])


def build_siglip():
    model = transformers.SiglipModel(transformers.SiglipConfig(text_config=TEXT, vision_config=VISION))
    return model, transformers.SiglipImageProcessorPil(size=SQUARE), build_tokenizer(["input_ids"])


def build_classifier(**options):
    config = transformers.ViTConfig(**VISION, id2label=dict(enumerate(LABELS)), initializer_range=0.3, **options)
    return transformers.ViTForImageClassification(config), transformers.ViTImageProcessorPil(size=SQUARE)


def build_detector():
    config = transformers.YolosConfig(
        **ENCODER,
        image_size=[32, 32],
        patch_size=8,
        num_detection_tokens=6,
        id2label=dict(enumerate(LABELS)),
        initializer_range=0.3,
    )
    processor = transformers.YolosImageProcessorPil(size={"shortest_edge": 32, "longest_edge": 64})
    return transformers.YolosForObjectDetection(config), processor


BUILDERS = {"clip": build_clip, "siglip": build_siglip, "classifier": build_classifier, "detector": build_detector}


def save_tiny_model(kind, directory, seed=0, **options):
    torch.manual_seed(seed)
    for part in BUILDERS[kind](**options):
        part.save_pretrained(directory)
    return directory
