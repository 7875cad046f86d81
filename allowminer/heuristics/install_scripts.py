"""The scripts of package.json and composer.json that installing dependencies runs."""

from collections.abc import Sequence

NODE_INSTALL_SCRIPTS = tuple(
    "preinstall install postinstall prepublish preprepare prepare postprepare".split()
)
INSTALL_SCRIPTS = (
    *NODE_INSTALL_SCRIPTS,
    *"pre-install-cmd post-install-cmd pre-autoload-dump post-autoload-dump".split(),
)


def is_git_hook_setup(words: Sequence[str]) -> bool:
    """Return whether the command `words` runs a tool that installs the project's git hooks."""
    return any(word in ("husky", "lefthook", "simple-git-hooks") for word in words)
