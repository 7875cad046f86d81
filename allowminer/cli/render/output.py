"""Selects the renderer for an output format."""

from collections.abc import Iterable

from allowminer.cli.render.report import Block, Report
from allowminer.cli.render.terminal import print_raw
lazy from allowminer.cli.render.html import render_page
lazy from allowminer.cli.render.json_output import print_json
lazy from allowminer.cli.render.text import print_markdown, print_terminal


def print_report(report: Report, output_format: str, *, full: bool = False) -> None:
    """Print `report` to stdout. `full` ignores the `limit` of each table and list."""
    match output_format:
        case "json":
            print_json(report.get_json())
        case "sarif":
            print_json(report.get_sarif())
        case "html":
            print_raw(render_page(report))
        case "markdown":
            print_markdown(report.blocks, full=full)
        case _:
            print_terminal(report.blocks, full=full)


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print `blocks` to the terminal, between the prompts of an interactive command."""
    print_terminal(blocks, full=False)
