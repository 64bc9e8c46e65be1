"""The report as one HTML file that needs nothing else."""

import base64

from jinja2 import Environment, PackageLoader

from lifecourse.reporting.outline import Outline


def as_page(outline: Outline) -> bytes:
    environment = Environment(loader=PackageLoader("lifecourse", "reporting"), autoescape=True)
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return environment.get_template("page.html").render(vars(outline)).encode()
