"""Fills templates. A page needs no other file, and users' text in it stays text."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import jinja2

from roadworks.reporting.figures import (
    counted,
    duration,
    interval,
    number,
    reach,
    signed,
    signed_interval,
)


def render(template: str, values: Mapping[str, Any]) -> str:
    """HTML or Markdown, by the template's suffix."""
    is_page = template.endswith(".html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("roadworks.reporting"),
        autoescape=is_page,
        finalize=None if is_page else _without_markdown,
        trim_blocks=not is_page,
        undefined=jinja2.StrictUndefined,
    )
    filters = (counted, data_uri, duration, interval, number, signed, signed_interval)
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(reach=reach)
    return environment.get_template(template).render(values)


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _without_markdown(value: object) -> str:
    """An underscore within a word is no markup."""
    markup = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", " ".join(str(value).splitlines()))
