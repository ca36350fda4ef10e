"""Scores as transformers itself gives them, one image at a time, through its pipelines and forward passes."""

import math

import torch
import transformers


def load_pipeline(task, directory):
    processor = transformers.AutoImageProcessor.from_pretrained(directory, backend="pil")
    return transformers.pipeline(task, str(directory), image_processor=processor, device="cpu")


def compute_cosines(directory, images, texts):
    """Return {text: a cosine similarity for each image}."""
    pipeline = load_pipeline("zero-shot-image-classification", directory)
    model = pipeline.model
    # SigLIP was trained on texts padded to its full length.
    padding = {"padding": True}
    if model.config.model_type == "siglip":
        padding = {"padding": "max_length", "max_length": model.config.text_config.max_position_embeddings}
    tokens = pipeline.tokenizer(texts, return_tensors="pt", **padding)
    with torch.inference_mode():
        outputs = model(**tokens, **pipeline.image_processor(images=images, return_tensors="pt"))
    return dict(zip(texts, (outputs.text_embeds @ outputs.image_embeds.T).numpy(), strict=True))


def compute_log_odds(directory, images, label):
    predictions = load_pipeline("image-classification", directory)(images, top_k=10_000)
    probabilities = [next(row["score"] for row in rows if row["label"] == label) for rows in predictions]
    return [math.log(probability / (1 - probability)) for probability in probabilities]


def compute_top_confidences(directory, images, labels):
    """Return {label: the top confidence for each image}."""
    detections = load_pipeline("object-detection", directory)(images, threshold=0)
    return {
        label: [max((row["score"] for row in rows if row["label"] == label), default=0) for rows in detections]
        for label in labels
    }
