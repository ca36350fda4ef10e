import numpy as np
import pytest
import torch

from scoring.backends.stylegan.discriminator import STATISTIC_WHEN_ALONE, Discriminator
from scoring.backends.stylegan.weights import generate_seeded_weights
from scoring.measures.colour import measure_colour
from scoring.probes.perturbations import generate_perturbations
from tests.support.helpers import make_seeded_image


def test_generate_perturbations_with_one_stop_doubles_linear_light():
    # In sRGB, 18% grey is stored as 118, 9% as 85 and 36% as 162.
    images = dict(generate_perturbations(np.full((4, 4, 3), 118, np.uint8), None, 0.5))
    assert [images[name][0, 0, 0] for name in ("exposure -1", "exposure +1")] == [85, 162]
    assert "face" not in images


@pytest.mark.parametrize("seed", range(3))
def test_generate_perturbations_for_each_probe_changes_only_its_property(seed):
    pixels, face_mask = make_seeded_image(seed), np.pad(np.ones((32, 32), bool), 16)
    images = dict(generate_perturbations(pixels, face_mask, 0.35))
    assert all(altered.dtype == np.uint8 and altered.shape == pixels.shape for altered in images.values())
    assert (images["as scored"] == make_seeded_image(seed)).all()
    assert (images["green +30"] == np.minimum(pixels + np.array([0, 30, 0]), 255)).all()
    assert (images["blue -15"] == np.maximum(pixels - np.array([0, 0, 15]), 0)).all()
    assert measure_colour(images["equalised"])["luminance"] == pytest.approx(0.35, abs=0.002)
    assert not np.ptp(images["greyscale"], axis=2).any()
    assert images["greyscale"].mean() / 255 == pytest.approx(measure_colour(pixels)["luminance"], abs=0.001)
    for name, unchanged_mask in (("face", face_mask), ("background", ~face_mask)):
        assert (images[name][unchanged_mask] == pixels[unchanged_mask]).all()
        assert (images[name][~unchanged_mask] == 128).all()
    assert (images["mirror"][:, 0] == pixels[:, -1]).all()


def test_compute_minibatch_statistic_with_four_images_is_mean_feature_sd():
    network, images = (
        Discriminator(generate_seeded_weights(64, 2048)),
        [make_seeded_image(seed) for seed in range(4)],
    )
    with torch.inference_mode():
        features = network.compute_features(images).cpu().numpy()
    statistic = network.compute_minibatch_statistic(images)
    assert statistic == pytest.approx(np.sqrt(features.var(axis=0) + 1e-8).mean(), rel=1e-4)
    assert network.compute_minibatch_statistic(images[:1]) == pytest.approx(STATISTIC_WHEN_ALONE)
    assert network.compute_scores(images, statistic) != pytest.approx(network.compute_scores(images), abs=1e-4)
