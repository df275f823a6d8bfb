"""`worldbridge describe`."""

from worldbridge.cli.access import Tls, TokenFile, Trusted, credentials
from worldbridge.cli.target import Plugins, Settings, Target, reaching
from worldbridge.cli.terminal import one_line


def describe(
    target: Target,
    settings: Settings = None,
    plugin: Plugins = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    trust: Trusted = None,
) -> None:
    """Print a simulator's spaces, parameters and data.

    Example: worldbridge describe godot:my_game
    """
    from worldbridge.client.description import ask_description, summarize

    with reaching(target, settings, plugin, credentials(token_file, tls, trust)) as endpoint:
        description = ask_description(endpoint)
    for label, text in summarize(description):
        print(f"{label:<13} {one_line(text)}")
