"""The parser of JSON request bodies."""

import json
from typing import Any

from rest_framework import parsers
from rest_framework.exceptions import ParseError

from faceaudit.lib.error_messages import describe_unstorable_value_error


class StrictJSONParser(parsers.JSONParser):
    """Rejects valid JSON that could be neither stored nor quoted in a response.

    That is a lone surrogate in any key or string, a number that overflows to infinity, or excessive nesting.
    """

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            data = super().parse(stream, media_type, parser_context)
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except UnicodeEncodeError as error:
            raise ParseError(describe_unstorable_value_error(error)) from None
        except ValueError:
            raise ParseError("The body contains a number outside the range of a 64-bit float.") from None
        except RecursionError:
            raise ParseError("The body's arrays or objects are nested too deeply.") from None
        return data
