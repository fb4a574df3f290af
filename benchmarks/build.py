"""A warm offline build in a default egg, against the same build outside. The egg's start and end count.

Needs go, and a package index for uv's first download. Exits 1 if a target is missed.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

ROUNDS = 9
TARGET = 1.1
CHECKOUT = Path(__file__).resolve().parents[1]
GO_MODULES, GO_PACKAGES, GO_FUNCTIONS = 20, 12, 300

UV_INSTALL = (
    "rm -rf .venv && uv venv -q && uv pip install -q --offline -r requirements.txt --compile-bytecode"
)
PYPROJECT = """
[build-system]
requires = ["setuptools"]
[project]
name = "app"
version = "1"
[tool.setuptools.packages.find]
include = ["wt*"]
"""
# name: (project, script). Outside, uv installs by hard link unless it is told to copy. In an egg it has to.
BUILDS = {
    "uv: sdist and wheel": ("python", "uv build -q --offline"),
    "uv: a new environment": ("python", UV_INSTALL),
    "uv: the same, both copying": ("python", f"export UV_LINK_MODE=copy; {UV_INSTALL}"),
    "go: rebuild after an edit": (
        "go",
        'echo "package base; const Edit = $(date +%N | tr -d 0)" > base/edit.go && GOPROXY=off go build',
    ),
}


def make_python_project(project: Path, environment: dict[str, str]) -> None:
    """wt's own sources and dependencies."""
    shutil.copytree(CHECKOUT / "wt", project / "wt", ignore=shutil.ignore_patterns("__pycache__", "static"))
    (project / "pyproject.toml").write_text(PYPROJECT)
    shutil.copy(CHECKOUT / "requirements/controller.lock", project / "requirements.txt")
    first = f"{UV_INSTALL} && uv build -q".replace(" --offline", "")
    subprocess.run(first, shell=True, cwd=project, env=os.environ | environment, check=True)


def go_source(package: str, imports: list[str], constant: str) -> str:
    head = f"package {package}\n" + "".join(f'import _ "{path}"\n' for path in imports)
    head += 'import "fmt"\n' + ('import "app/base"\n' if "base." in constant else "")
    body = (
        "func F{0}(a int) string {{ for i := 0; i < a; i++ {{ a += i * {0} }}; return fmt.Sprint(a, {1}) }}\n"
    )
    return head + "".join(body.format(number, constant) for number in range(GO_FUNCTIONS))


def make_go_project(project: Path, environment: dict[str, str]) -> None:
    """Generated packages, which import modules that the host has downloaded from a mirror."""
    mirror, modules = project.with_name("mirror"), [f"lib.example/m{n}" for n in range(GO_MODULES)]
    for module in modules:
        (versions := mirror / module / "@v").mkdir(parents=True)
        (versions / "list").write_text("v1.0.0\n")
        (versions / "v1.0.0.mod").write_text(f"module {module}\n")
        (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
        with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
            archive.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
            archive.writestr(f"{module}@v1.0.0/a.go", go_source("lib", [], "0"))
    files = {f"p{n}/a.go": go_source(f"p{n}", modules, "base.Edit") for n in range(GO_PACKAGES)}
    files["main.go"] = go_source("main", ["net/http", *(f"app/p{n}" for n in range(GO_PACKAGES))], "0")
    files["main.go"] += "func main() {}\n"
    files |= {"go.mod": "module app\ngo 1.19\n", "base/edit.go": "package base; const Edit = 1"}
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    settings = {"GOPROXY": f"file://{mirror}", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    subprocess.run(
        ["go", "mod", "tidy"], cwd=project, env=environment | settings, check=True, capture_output=True
    )


def seconds(command: list[str], project: Path, environment: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=project, env=environment, stdin=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / ".local/bin").mkdir(parents=True)
        shutil.copy(shutil.which("uv") or sys.exit("uv is not on PATH"), home / ".local/bin")
        environment = {
            "HOME": name,
            "PATH": f"{home}/.local/bin:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        for kind, make in (("python", make_python_project), ("go", make_go_project)):
            make(home / f"{kind}-outside", environment)
            shutil.copytree(home / f"{kind}-outside", home / f"{kind}-inside", symlinks=True)
        egg = [sys.executable, str(CHECKOUT / "scripts/wt"), "egg", "exec", "--"]
        for label, (kind, script) in BUILDS.items():
            # They take turns, so that a busy moment slows both alike. The first round warms each.
            rounds = [
                (
                    seconds(["sh", "-c", script], home / f"{kind}-outside", environment),
                    seconds([*egg, "sh", "-c", script], home / f"{kind}-inside", environment),
                )
                for _ in range(ROUNDS + 1)
            ][1:]
            outside, inside = map(statistics.median, zip(*rounds, strict=True))
            ratio = statistics.median(egg / plain for plain, egg in rounds)
            verdict = f"target: at most {TARGET}   {'met' if ratio <= TARGET else 'MISSED'}"
            print(f"{label:<28}{outside:6.2f} s outside {inside:6.2f} s in an egg {ratio:6.2f}   {verdict}")
            missed |= ratio > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
