"""The `worldbridge godot` commands."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Put the addon, a schema or a trained policy into a Godot project.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
ProjectOption = Annotated[Path, typer.Option(help="The folder that holds project.godot.")]


@app.command()
def install(
    project: Annotated[Path, typer.Argument(help="The folder that holds project.godot.")],
) -> None:
    """Copy the addon for the project's version of Godot into it, or bring it up to date.

    Example: worldbridge godot install my_game
    """
    from worldbridge_servers.godot.project import Project

    print(Project.at(project).install_addon())


@app.command()
def schema(
    file: Annotated[Path, typer.Argument(help="A .proto file that defines Message.")],
    project: ProjectOption = Path(),
    output: Annotated[
        str, typer.Option(help="The script to write, within the project.")
    ] = "worldbridge_schema.gd",
) -> None:
    """Write the storage classes that get_data fills, from your .proto file.

    Example: worldbridge godot schema my_game/data.proto --project my_game
    """
    from worldbridge_servers.godot.project import Project
    from worldbridge_servers.godot.schema import write_schema

    print(write_schema(file, Project.at(project), output))


@app.command()
def export(
    run: Annotated[
        Path, typer.Argument(help="A ppo, dqn or sac run: its folder, trace or checkpoint.")
    ],
    project: ProjectOption = Path(),
    name: Annotated[
        str | None, typer.Option(help="Write policies/NAME.tres.", show_default="the run's name")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite that file.")] = False,
    ignore_wrappers: Annotated[
        bool,
        typer.Option(
            "--ignore-wrappers", help="The run's wrappers change neither observations nor actions."
        ),
    ] = False,
) -> None:
    """Write a trained policy as a resource that an RLAgent plays without Python.

    Example: worldbridge godot export runs/apple-seeker --project my_game
    """
    from worldbridge_servers.godot.export import export_run

    print(export_run(run, project, name, replace=replace, ignore_wrappers=ignore_wrappers))
