import ast
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workflow.python_api.messages import translate_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Add --column 'NAME=Skin tone'.", "Add columns={'NAME': 'Skin tone'}."),
        ("Add --value race:Whit=white. Or not.", "Add values={'race': {'Whit': 'white'}}. Or not."),
        ("as in --scale skin_tone=0:100.", "as in scales={'skin_tone': (0, 100)}."),
        ("add --missing=-x.", "add missing=['-x']."),
        ("--scale and --slider are both given", "`scales` and `sliders` are both given"),
        ("lower it with --min-answers 2.", "lower it with min_answers=2."),
        ("as in --predictor age.", "as in predictors=['age']."),
        ("a prompt (--prompt), such as", "a prompt (`prompts`), such as"),
        ("“--column a=b” is not --unknown x", "“--column a=b” is not --unknown x"),
    ],
)
def test_translate_flags_returns_python_arguments(message, expected):
    assert translate_flags(message) == expected


@given(st.text("ab '\"=-“\\", min_size=1))
def test_translate_flags_quoted_value_round_trips(header):
    translated = translate_flags(f"--ignore-column {shlex.quote(header)}.")

    assert ast.literal_eval(translated.removeprefix("ignore_columns=").removesuffix(".")) == [header]
