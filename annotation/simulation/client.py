"""A simulated rater: an HTTP client of the same endpoints that a browser uses."""

import random
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import httpx

# Maps a trial ID to {question key: the noise-free answer}. That is a number for a scale. For a choice it is an option
# code, or a list of the codes among which raters are evenly split.
GroundTruthProvider = Callable[[int], Mapping[str, Any]]
RaterBehaviour = Literal["attentive", "careless", "dropout"]

# The standard deviation of an answer on a scale, in points.
SCALE_NOISE_SD = 0.8
# The probability that an answer to a choice is uniformly random.
CHOICE_LAPSE_RATE = 0.08
MS_PER_QUESTION = {"attentive": 1600, "dropout": 1600, "careless": 300}


def simulate_rater(
    client: httpx.Client,
    slug: str,
    identifier: str,
    get_ground_truth: GroundTruthProvider,
    behaviour: RaterBehaviour = "attentive",
) -> bool:
    """Run one rater's session, seeded by `identifier`. Return False if the study did not admit them."""
    generator = random.Random(identifier)
    page_path = f"/s/{slug}/"
    _open_entry_link(client, page_path, identifier)
    response = client.post(f"{page_path}start/", json={"consent": True})
    if response.status_code == httpx.codes.CONFLICT:
        return False
    session = response.raise_for_status().json()
    trials = session["trials"]
    if behaviour == "dropout":
        trials = trials[: generator.randrange(len(trials))]
    for trial in trials:
        client.get(trial["image_url"]).raise_for_status()
        ground_truth = {} if behaviour == "careless" else get_ground_truth(trial["id"])
        answers = {
            question["key"]: _sample_answer(question, ground_truth.get(question["key"]), generator)
            for question in session["questions"]
            if trial.get("question_key") in (None, question["key"])
        }
        if attention_check := trial.get("question"):
            answers[attention_check["key"]] = _answer_attention_check(attention_check, behaviour, generator)
        duration_ms = round(MS_PER_QUESTION[behaviour] * len(answers) * generator.lognormvariate(0, 0.3))
        client.put(f"{page_path}trials/{trial['id']}/", json={"answers": answers, "ms": duration_ms}).raise_for_status()
    if behaviour != "dropout":
        client.post(f"{page_path}finish/").raise_for_status()
    return True


def _open_entry_link(client: httpx.Client, page_path: str, identifier: str) -> None:
    """Replace the client's cookies and CSRF header with those of the rater `identifier`."""
    client.cookies.clear()
    # A bare link would yield a random identifier, and with it an assignment that is not reproducible.
    page = client.get(page_path, params={"PROLIFIC_PID": identifier, "SESSION_ID": identifier}).raise_for_status()
    # Copying drops the Secure flag: the client connects to the server directly, not through its HTTPS proxy.
    client.cookies = httpx.Cookies(dict(page.cookies))
    client.headers["X-CSRFToken"] = page.cookies["csrftoken"]


def _answer_attention_check(question: dict[str, Any], behaviour: RaterBehaviour, generator: random.Random) -> Any:
    if behaviour == "careless":
        return _sample_answer(question, None, generator)
    # The server sends the expected answer only as part of the prompt.
    return re.findall(r"\d", question["prompt"])[0]


def _sample_answer(question: dict[str, Any], true_value: Any, generator: random.Random) -> Any:
    """Return `true_value` with noise, or a uniformly random option if it is None."""
    values = [option["value"] for option in question["options"]]
    if question["kind"] == "scale":
        values = list(range(question["low"], question["high"] + 1))
    if not values:
        return "Simulated answer"
    if true_value is None or (question["kind"] == "choice" and generator.random() < CHOICE_LAPSE_RATE):
        return generator.choice(values)
    if question["kind"] == "scale":
        return min(max(round(generator.gauss(true_value, SCALE_NOISE_SD)), values[0]), values[-1])
    return generator.choice(true_value) if isinstance(true_value, list) else true_value
