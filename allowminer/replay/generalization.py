"""Generalizes the missing rules whose best form depends on many calls together."""

from collections.abc import Collection, Sequence

from allowminer.claude_code.rules import SHELL_TOOLS
from allowminer.replay.missing_rules import MissingRule
from allowminer.replay.outside_directories import compile_transient_paths, generalize_paths
from allowminer.replay.subcommands import generalize_subcommands
from allowminer.workspace import Workspace


def generalize_rules(
    workspace: Workspace, missing_rules: Collection[MissingRule], checkouts: Sequence[str] = ()
) -> dict[MissingRule, MissingRule]:
    """Map each of `missing_rules` to the rule to offer.

    `checkouts` are the current and former directories of the project.
    """
    forms = {missing: missing for missing in missing_rules}
    forms |= generalize_subcommands(workspace, missing_rules)
    forms |= generalize_paths(workspace, missing_rules, checkouts)
    if transient_paths := compile_transient_paths(workspace, checkouts):
        for missing, form in forms.items():
            if form.tool in SHELL_TOOLS and transient_paths.search(form.content or ""):
                forms[missing] = form._replace(
                    content=None, reason="names one checkout by its path"
                )
    return forms
