"""`worldbridge panel`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from worldbridge.cli.progress import progress_bar
from worldbridge.cli.terminal import plain

app = typer.Typer(help="Score an agent on DiscoveryWorld's frozen panels.", no_args_is_help=True)

_OUTPUT = Path("panels")
Json = Annotated[bool, Option("--json", help="Print JSON, not a table.")]
Panels = Annotated[
    list[str] | None,
    Argument(help="Panel ids, patterns ('proteomics-*'), releases (easy) or 'all'."),
]
JudgeModel = Annotated[str | None, Option(help="The model that scores knowledge.")]
JudgeUrl = Annotated[str | None, Option(help="The judge's endpoint, if not the learner's.")]
JudgeFences = Annotated[
    bool, Option("--judge-fences", help="Read verdicts from code fences. This is not frozen.")
]
MaxCost = Annotated[
    float | None, Option(min=0, help="Dollars for the whole run, at the reference prices.")
]
Jobs = Annotated[int, Option(min=1, help="How many panels go side by side.")]
Changes = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change learner.FIELD, judge.FIELD or limits.NAME. The value null drops it.",
    ),
]


@app.command("list")
def list_panels(panels: Panels = None, as_json: Json = False) -> None:
    """List the panels.

    Example: worldbridge panel list small-skills
    """
    from worldbridge_servers.discoveryworld.panels import index, protocol, summary

    limits = protocol.Limits().model_dump()
    listed = [panel.describe(limits) for panel in index.select(panels or ["all"])]
    if as_json:
        whole = {
            "format_version": 1,
            "releases": index.RELEASES,
            "reference_policies": index.REFERENCE_POLICIES,
            "requests": {"learner": protocol.LEARNER_REQUEST, "judge": protocol.JUDGE_REQUEST},
            "prompt_sha256": protocol.AUTHORS_TEMPLATE_SHA256,
            "panels": listed,
        }
        typer.echo(json.dumps(whole, indent=2))
        return
    rows = [
        [
            panel["id"],
            panel["release"],
            str(panel["limits"]["env_calls"]),
            ", ".join(panel["seats"]),
        ]
        for panel in listed
    ]
    typer.echo(summary.format_rows([["panel", "release", "env calls", "seats"], *rows]))


@app.command()
def run(
    panels: Panels = None,
    policy: Annotated[str, Option(help="react, random, submit, or your FILE.py:NAME.")] = "react",
    model: Annotated[str | None, Option(help="The learner's model, for react.")] = None,
    base_url: Annotated[
        str | None, Option(help="An OpenAI-compatible endpoint. Its key is OPENAI_API_KEY.")
    ] = None,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeUrl = None,
    judge_fences: JudgeFences = False,
    prompt: Annotated[Path | None, Option(help="A Jinja template in place of ours.")] = None,
    seed: Annotated[int, Option(help="The policy's seed. It never changes a world.")] = 123,
    changes: Changes = None,
    max_cost: MaxCost = None,
    jobs: Jobs = 4,
    output_dir: Annotated[Path, Option(help="Where results and archives go.")] = _OUTPUT,
    frames: Annotated[bool, Option(help="Keep frames and the world's history.")] = True,
    as_text: Annotated[bool, Option("--base64", help="Also write each archive as text.")] = False,
) -> None:
    """Run panels. Scored ones are skipped, and one cut short goes on from its saved replies.

    Example: worldbridge panel run easy --model gpt-4o --judge-model gpt-4o --max-cost 20
    """
    from worldbridge.cli.settings import parse_settings
    from worldbridge.protocol.errors import InvalidInput
    from worldbridge_servers.discoveryworld.panels import index, summary
    from worldbridge_servers.discoveryworld.panels.batch import Batch
    from worldbridge_servers.discoveryworld.panels.results import Result
    from worldbridge_servers.discoveryworld.panels.seating import Options, Seating

    if not panels and (model or judge_model):
        raise InvalidInput("name the panels to pay for: an id, a pattern, a release or 'all'.")
    chosen = index.select(panels or ["all"])
    options = Options(
        policy=policy,
        model=model,
        base_url=base_url,
        judge_model=judge_model,
        judge_base_url=judge_base_url,
        judge_fences=judge_fences,
        prompt=prompt,
        seed=seed,
        changes=parse_settings(changes),
        max_cost=max_cost,
    )
    seating = Seating(options)
    batch = Batch(seating, output_dir, frames, as_text)
    waiting = batch.still_to_run(chosen)
    typer.echo(summary.title(seating.protocol))
    finished: list[Result] = []
    with progress_bar(seating.protocol.learner.label, len(waiting), "panels") as advance:

        def report(result: Result) -> None:
            finished.append(result)
            advance(len(finished))
            print(f"[{len(finished)}/{len(waiting)}] {summary.describe(result)}", flush=True)

        try:
            batch.run(waiting, jobs, report)
        except BaseException:
            if seating.budget.spent:
                typer.echo(f"stopped after {seating.budget}", err=True)
            raise
    unscored = sum(result.scores is None for result in finished)
    typer.echo(
        f"{len(finished) - unscored} scored, {unscored} unscored, {len(chosen) - len(waiting)} "
        f"scored before; {seating.budget} -> {batch.folder}"
    )
    if any(result.unjudged for result in finished):
        typer.echo(
            "Where only the judge failed, `worldbridge panel score --judge-model MODEL` can use "
            "another judge, or other settings, without playing again."
        )
    raise typer.Exit(1 if unscored else 0)


@app.command()
def score(
    folder: Annotated[Path, Argument(help="A folder of results.")] = _OUTPUT,
    as_json: Json = False,
    judge_model: JudgeModel = None,
    judge_base_url: Annotated[str | None, Option(help="The judge's endpoint.")] = None,
    judge_fences: JudgeFences = False,
    changes: Changes = None,
    max_cost: MaxCost = None,
    jobs: Jobs = 4,
) -> None:
    """Show each panel's scores and each theme's mean. --judge-model judges the thoughts again.

    Example: worldbridge panel score panels --json
    """
    from worldbridge.cli.settings import parse_settings
    from worldbridge.protocol.errors import InvalidInput
    from worldbridge_servers.discoveryworld.panels import summary
    from worldbridge_servers.discoveryworld.panels.results import find_results

    failures: list[str] = []
    if judge_model:
        from worldbridge_servers.discoveryworld.panels.batch import judge_again
        from worldbridge_servers.discoveryworld.panels.chat import Budget
        from worldbridge_servers.discoveryworld.panels.seating import Options

        options = Options(
            judge_model=judge_model,
            judge_base_url=judge_base_url,
            changes=parse_settings(changes),
            judge_fences=judge_fences,
        )
        budget = Budget(max_cost)
        folder, failures = judge_again(folder, options, jobs, budget)
        typer.echo(f"judged for {budget}", err=True)
    elif judge_base_url or judge_fences or changes:
        raise InvalidInput("--judge-base-url, --judge-fences and --set need --judge-model.")
    groups = summary.summarize(find_results(folder).values())
    typer.echo(
        json.dumps({"runs": groups}, indent=2) if as_json else summary.format_summary(groups)
    )
    for failure in failures:
        typer.echo(plain(failure), err=True)
    raise typer.Exit(1 if failures else 0)


@app.command()
def verify(
    paths: Annotated[list[Path], Argument(help="Archives, or folders to search for them.")],
    jobs: Annotated[int | None, Option(min=1, help="Processes; else one a core.")] = None,
) -> None:
    """Check archives' hashes, then replay their actions on the stock engine and confirm the scores.

    Example: worldbridge panel verify panels
    """
    from worldbridge.transport.processes import usable_cores
    from worldbridge_servers.discoveryworld.panels import summary
    from worldbridge_servers.discoveryworld.panels.verify import find_archives, verify_all

    archives, refused = find_archives(paths), 0
    for outcome in verify_all(archives, jobs or usable_cores()):
        if isinstance(outcome, Exception):
            refused += 1
            typer.echo(plain(outcome), err=True)
        else:
            typer.echo(f"verified {summary.describe(outcome)}")
    typer.echo(f"{len(archives) - refused} verified, {refused} refused")
    raise typer.Exit(2 if refused else 0)


@app.command()
def replay(
    archive: Annotated[Path, Argument(help="A panel's .tar.gz, or its base64 form.")],
    output: Annotated[Path | None, Option(help="A new folder; else one beside it.")] = None,
) -> None:
    """Write a page that steps through a panel's frames and thoughts, and a video.

    Example: worldbridge panel replay panels/*/proteomics-easy-1.tar.gz --output replay
    """
    from worldbridge_servers.discoveryworld.panels.replay import PAGE, VIDEO, write_replay

    folder = write_replay(archive, output)
    typer.echo(f"{folder / PAGE}\n{folder / VIDEO}")
