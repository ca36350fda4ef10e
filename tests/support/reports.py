"""Helpers for the tests of report pages."""

import html
import re
from urllib.parse import urljoin

from django.urls import reverse


def get_drilldown_urls(client, report):
    """Return {query string: URL} for the distinct drill-down links of the report's document, in order."""
    document_url = reverse("report_document", args=[report.pk])
    links = re.findall(r'href="([^"#]+)"', client.get(document_url).text)
    return {link.partition("?")[2]: urljoin(document_url, link) for link in map(html.unescape, links)}


def get_listed_paths(client, url):
    """Return the paths of the images that the drill-down page at `url` shows."""
    return [card.image.path for card in client.get(url).context["cards"]]
