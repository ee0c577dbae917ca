"""A virtual environment for each contender, made on first use. Only this step uses the network."""

import os
import subprocess
import sys
import tomllib
import venv
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEERS = {
    "agentevals": ["agentevals"],
    "deepeval": ["deepeval"],
    "pydantic-evals": ["pydantic-evals", "pydantic-ai-slim[openai]"],
    "strands-agents-evals": ["strands-agents-evals", "strands-agents[openai]"],
}
# The other peers run a whole dataset as one test.
TEST_EACH_CASE = ("agentevals", "deepeval")
OWN = {
    "plain": [],
    "uaef": [str(ROOT)],
    "uaef-openai": [str(ROOT), "openai"],
    "uaef-xdist": [str(ROOT), "pytest-xdist", "flask", "cryptography"],
}
# A contender sees these and nothing else of ours: no credential, proxy, setting or Python flag.
VARIABLES = {
    "PATH": os.environ.get("PATH", os.defpath),
    "LANG": "C.UTF-8",
    "AWS_ACCESS_KEY_ID": "benchmark",
    "AWS_SECRET_ACCESS_KEY": "benchmark",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_API_KEY": "benchmark",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
}


@dataclass
class Environment:
    programs: Path
    variables: dict = field(default_factory=VARIABLES.copy)

    def versions(self):
        """Of every installed package, by name."""
        folders = self.programs.parent.glob("lib/python*/site-packages")
        found = distributions(path=[str(folder) for folder in folders])
        return {each.name.lower().replace("_", "-"): each.version for each in found}


def installed(name, parent):
    """Peers are installed once. We are installed every time, from the files of this checkout."""
    folder, wanted = parent / name, ["pytest", *(PEERS | OWN)[name]]
    ours, stamp = str(ROOT) in wanted, folder / "installed.txt"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    recipe = "\n".join(wanted + (project["dependencies"] if ours else []))
    current = stamp.exists() and stamp.read_text() == recipe
    python = folder / "bin" / "python"
    if not python.exists() or (ours and not current):
        venv.create(folder, clear=True, symlinks=True)
    if ours or not current:
        print(f"installing {name}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "--python", python]
        subprocess.run([*pip, "install", "-qq", *wanted], check=True, stdout=sys.stderr)
        # Some packages ship files that do not compile, so the status means nothing.
        subprocess.run([python, "-m", "compileall", "-qq", folder / "lib"], capture_output=True)
        stamp.write_text(recipe)
    return Environment(python.parent)


def in_place(name):
    """The running environment, with only the pytest plugins that `name` would have."""
    plugins = {"plain": "", "uaef-xdist": "-p uaef -p xdist"}.get(name, "-p uaef")
    only = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": plugins}
    return Environment(Path(sys.executable).parent, VARIABLES | only)
