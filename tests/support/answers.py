"""Valid answers to the paper's questions."""

from annotation.questions import SCALE_KEYS


def make_answers(race="white", scale=4):
    return {"race": race, "hair_category": "short", **dict.fromkeys(SCALE_KEYS, scale)}
