"""`worldbridge play`"""

import dataclasses
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbridge.cli.settings import parse_settings
from worldbridge.cli.target import Plugins
from worldbridge.cli.terminal import plain
from worldbridge.protocol.errors import InvalidInput, SimulatorDied

if TYPE_CHECKING:
    from worldbridge.train import SavedPolicy

_PLAYED_SECTIONS = ("env", "regime", "reward")


def play(
    run: Annotated[Path, typer.Argument(help="A run's folder, trace or checkpoint.")],
    episodes: Annotated[int, typer.Option(min=1, help="How many to play.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="Of the first episode. The rest count up.")] = 0,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an .mp4, .webm or .gif instead.")
    ] = None,
    headless: Annotated[bool, typer.Option("--headless", help="Only print the returns.")] = False,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the most likely actions, and sample none.")
    ] = False,
    regime: Annotated[
        str | None, typer.Option(help="To play in.", show_default="the last that was trained")
    ] = None,
    max_steps: Annotated[int, typer.Option(min=1, help="Leave an episode after so many.")] = 10_000,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="a.b=VALUE", help="Replace a value of the run's document."),
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Show a trained agent in a window, and print each episode's seed and return.

    It imports and starts what the run's document names, so play only runs that you trust.

    Example: worldbridge play runs/CartPole-v1 --video cartpole.mp4
    """
    from worldbridge.cli.frames import video_writer, window
    from worldbridge.train import ExperimentConfig
    from worldbridge.train.playing import play_episode
    from worldbridge.train.policy import load_trusted_policy
    from worldbridge.train.running.env_builder import import_plugins

    import_plugins(plugin or ())
    policy = load_trusted_policy(run)
    if changes := parse_settings(settings):
        if unused := [key for key in changes if key.partition(".")[0] not in _PLAYED_SECTIONS]:
            raise InvalidInput(
                f"--set {unused[0]} would change nothing here. Its key starts with one of "
                f"{', '.join(_PLAYED_SECTIONS)}, as in env.kwargs.{unused[0].rpartition('.')[2]}."
            )
        config = ExperimentConfig.parse(policy.config).updated(changes)
        policy = dataclasses.replace(policy, config=config.stored())
    mode = None if headless and not video else _render_mode(policy, video is not None)
    regime = regime or policy.last_regime
    with ExitStack() as held, _until_closed(has_own_window=mode == "human"):
        fps = policy.metadata.get("render_fps") or 30
        show = held.enter_context(video_writer(video, fps)) if video else None
        env = policy.make_env(regime=regime, render_mode=mode, plugins=plugin or ())
        held.enter_context(closing(env))
        if mode == "rgb_array" and show is None:
            show = held.enter_context(window(fps))
        if regime:
            print(f"in the regime {plain(regime)}")

        def on_frame() -> None:
            if show:
                frame: Any = env.render()
                show(frame[0] if isinstance(frame, tuple) else frame)

        for number in range(episodes):
            episode = play_episode(
                policy,
                env,
                seed + number,
                sample=not greedy,
                max_steps=max_steps,
                on_frame=on_frame,
            )
            returns = ", ".join(f"{each:.6g}" for each in episode.returns)
            note = "" if episode.has_ended else ", and not ended (--max-steps)"
            result = f"return {returns} in {episode.steps} steps{note}"
            print(f"episode {number + 1}: seed {seed + number}, {result}", flush=True)


@contextmanager
def _until_closed(has_own_window: bool) -> Iterator[None]:
    """Ends quietly at Ctrl-C, and when a game quits because its window was closed."""
    try:
        yield
    except KeyboardInterrupt:
        pass
    except SimulatorDied as ending:
        if not (has_own_window and "exited with code 0" in str(ending)):
            raise


def _render_mode(policy: "SavedPolicy", is_video: bool) -> str:
    offered = policy.metadata.get("render_modes") or ()
    if "godot" in policy.metadata:  # It was trained headless, and so listed none.
        offered = "human", "rgb_array"
    # A served world's own window would open on the server's screen.
    has_own_window = "human" in offered and not is_video and "address" not in policy.config["env"]
    if not has_own_window and "rgb_array" not in offered:
        raise InvalidInput(
            "this world has no render mode rgb_array, so it gives no frames. Pass --headless for "
            "the returns alone."
        )
    has_screen = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    if not is_video and not has_screen:
        raise InvalidInput("there is no screen here (DISPLAY). Pass --video FILE or --headless.")
    return "human" if has_own_window else "rgb_array"
