"""The result as strict JSON."""

import json

from pydantic import BaseModel


def render_json(result: BaseModel) -> str:
    return json.dumps(result.model_dump(), indent=2, allow_nan=False) + "\n"
