import pytest

from annotation.agreement.rule import parse_threshold
from faceaudit.exceptions import InputError


@pytest.mark.parametrize("text", ["0.67", "0.667", "67", "0", "1/0", "most", "1e-99999999"])
def test_parse_threshold_with_invalid_or_misleading_value_raises(text):
    with pytest.raises(InputError, match="2/3"):
        parse_threshold(text)
