"""Plant faults in the safety-critical code with mutmut, and list those that no test notices.

Each TOML file beside this one is an area: the `source` files to mutate and the `tests` that must
notice. An area is run in a copy under .mutation/, where results are kept: a second run tries only
the survivors and the functions that changed.
"""

import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from configparser import ConfigParser
from contextlib import chdir
from pathlib import Path

import click

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
AREAS = sorted(path.stem for path in HERE.glob("*.toml"))
GOAL = 0.95
NOTICED = ("killed", "timeout", "segfault")

# Three mutants of one string say no more than one does, and a dropped argument is a type error.
REDUNDANT_MUTATIONS = ["string.lower", "string.upper", "argument.removal"]


@click.command(help=__doc__)
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option("--jobs", type=int, default=2, show_default=True)
@click.option("--fresh", is_flag=True, help="Forget the results of earlier runs.")
@click.option("--list", "only_list", is_flag=True, help="Show the last results and run nothing.")
def main(areas: tuple[str, ...], jobs: int, fresh: bool, only_list: bool) -> None:
    if len(areas) != 1:
        # mutmut keeps its settings in globals, so each area needs a process of its own.
        options = [argument for argument in sys.argv[1:] if argument not in AREAS]
        runs = [subprocess.run([sys.executable, __file__, a, *options]) for a in areas or AREAS]
        sys.exit(max(run.returncode for run in runs))

    [area] = areas
    folder = ROOT / ".mutation" / area
    if fresh:
        shutil.rmtree(folder, ignore_errors=True)
    if not only_list:
        copy_project(folder)
        write_settings(area, folder)
        run_mutmut(folder, jobs)
    sys.exit(report(area, folder) < GOAL)


def copy_project(folder: Path) -> None:
    for name in "src", "tests", "fixtures":
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy2(ROOT / "pyproject.toml", folder)
    shutil.rmtree(folder / "mutants/tests", ignore_errors=True)
    # mutmut never renews its copy of a file that it does not mutate.
    for copy in (folder / "mutants/src").rglob("*.py"):
        if not copy.with_name(f"{copy.name}.meta").exists():
            copy.unlink()
    (folder / "mutants/mutmut-stats.json").unlink(missing_ok=True)


def write_settings(area: str, folder: Path) -> None:
    given = tomllib.loads((HERE / f"{area}.toml").read_text())
    plugins_off = [f"-pno:{name}" for name in ("cacheprovider", "xdist", "anyio")]
    settings = ConfigParser()
    settings["mutmut"] = {
        "source_paths": "src",
        "only_mutate": "\n".join(given["source"]),
        "pytest_add_cli_args_test_selection": "\n".join(given["tests"]),
        "pytest_add_cli_args": "\n".join(["--tb=no", *plugins_off]),
        "also_copy": "fixtures",
        "disable_mutation_types": "\n".join(REDUNDANT_MUTATIONS),
        "timeout_constant": "3",
        "timeout_multiplier": "4",
        "use_git_change_detection": "false",
    }
    with (folder / "setup.cfg").open("w") as file:
        settings.write(file)


def run_mutmut(folder: Path, jobs: int) -> None:
    with chdir(folder):
        forget_survivors()
    log = folder / "mutmut.log"
    click.echo(f"Running; progress is in {log.relative_to(ROOT)}", err=True)
    mutmut = [Path(sys.executable).with_name("mutmut"), "run", "--max-children", str(jobs)]
    with log.open("w") as output:
        finished = subprocess.run(mutmut, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
    if finished.returncode:
        raise click.ClickException(f"mutmut could not run:\n{log.read_text()[-3000:]}")


def mutated_files() -> list:
    """mutmut's results for each file of the area in the current folder."""
    from mutmut.configuration import config
    from mutmut.mutation.data import SourceFileMutationData

    paths = sorted(path for path in Path("src").rglob("*.py") if config().should_mutate(path))
    files = [SourceFileMutationData(path=path) for path in paths]
    for file in files:
        file.load()
    return [file for file in files if file.exit_code_by_key]


def forget_survivors() -> None:
    from mutmut.stats import status_by_exit_code

    for file in mutated_files():
        for name, code in file.exit_code_by_key.items():
            if status_by_exit_code[code] not in NOTICED:
                file.exit_code_by_key[name] = None
        file.save()


def report(area: str, folder: Path) -> float:
    """Show each survivor as the lines that it changed, and return the share that was noticed."""
    from mutmut.mutation.diff_apply import get_diff_for_mutant
    from mutmut.stats import status_by_exit_code

    counts: Counter[str] = Counter()
    with chdir(folder):
        for file in mutated_files():
            for name, code in file.exit_code_by_key.items():
                status = status_by_exit_code[code]
                counts[status] += 1
                if status in (*NOTICED, "not checked"):
                    continue
                click.echo(f"{name} ({status})")
                for line in get_diff_for_mutant(name, path=file.path).splitlines()[2:]:
                    if line.startswith(("+", "-")):
                        click.echo(f"    {line[0]} {line[1:].strip()}")
    noticed = sum(counts[status] for status in NOTICED)
    share = noticed / max(counts.total(), 1)
    click.echo(f"{area}: {noticed} of {counts.total()} noticed ({share:.1%}); {dict(counts)}")
    return share


if __name__ == "__main__":
    main()
