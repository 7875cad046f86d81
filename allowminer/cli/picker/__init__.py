"""All interactive prompts. This package is slow to load, so import it only to prompt.

Esc raises `BackRequested`, and Ctrl-C raises KeyboardInterrupt. Inside an action of the checklist,
both return to the list with the selection unchanged.
"""

from allowminer.cli.picker.checklist import RowAction, run_checklist
from allowminer.cli.picker.item_list import choose_item
from allowminer.cli.picker.questions import ask_text, choose_option, confirm, display_page
from allowminer.cli.picker.rows import ChecklistRow
from allowminer.cli.picker.screen import BackRequested, run_dialog_steps

__all__ = [
    "BackRequested",
    "ChecklistRow",
    "RowAction",
    "ask_text",
    "choose_item",
    "choose_option",
    "confirm",
    "display_page",
    "run_checklist",
    "run_dialog_steps",
]
