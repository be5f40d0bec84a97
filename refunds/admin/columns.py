"""The columns of lists, and the markup in their cells. All of it escapes text."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html


def column(label: str, value: Callable[[Any], object], css: str = "") -> Any:
    """`css` may be `num`, or for a phone `wide` (a line of its own) or `labelled`."""
    cell: Any = admin.display(description=label)(lambda row: value(row))
    cell.css, cell.do_not_call_in_templates = css, True
    return cell


def cell(template: str, name: str) -> Callable[[Any], str]:
    """A column's value that is a template, which knows the row as `name`."""
    return lambda row: render_to_string(template, {name: row})


def link(text: str, url_name: str, *arguments: object) -> str:
    return format_html('<a href="{}">{}</a>', reverse(f"admin:{url_name}", args=arguments), text)


def badge(text: str, tone: str) -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def noted(text: object, note: object) -> str:
    return format_html('{}<div class="muted small">{}</div>', text, note or "")
