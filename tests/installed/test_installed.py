"""The demo and an audit, from real installs outside the checkout (make test-installed)."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
PINS = ROOT / ".ci" / "lerobot-constraints.txt"


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr  # noqa: PT018
    return done


def install(folder, python, *requirements):
    run(UV, "venv", "--allow-existing", "-p", os.environ[python], "env", cwd=folder)
    done = run(UV, "pip", "install", "-p", "env", *requirements, cwd=folder)
    assert done.returncode == 0, done.stderr


def demo_and_audit(folder, name):
    steadyhand, out = folder / "env" / "bin" / "steadyhand", folder / name
    demo = "demo", "--seconds", "8", "--out", out / "live", "--record", out / "bags"
    assert run(steadyhand, *demo, "--record-mode", "all", cwd=folder).returncode == 0
    run(steadyhand, "audit", out / "bags", "--out", out / "audit", cwd=folder)
    for each in ("live", "audit"):
        summary = json.loads((out / each / "summary.json").read_text())
        assert {"freeze", "blur"} <= {check["kind"] for check in summary["checks_run"]}
    assert (out / "audit" / "report.html").is_file()


def test_the_wheel_holds_every_file_and_runs_on_python_3_10(tmp_path):
    run("git", "clone", ROOT, "clone", cwd=tmp_path)
    run(UV, "build", "--wheel", "--out-dir", ".", "clone", cwd=tmp_path)
    install(tmp_path, "PYTHON310", "-c", ROOT / "constraints.txt", *tmp_path.glob("*.whl"))

    package = tmp_path / "env" / "lib" / "python3.10" / "site-packages" / "steadyhand"
    folders = "steadyhand", "online", "offline", "harness", "configs"
    tracked = run("git", "ls-files", *folders, cwd=tmp_path / "clone").stdout.split()
    assert [f for f in tracked if not (package / f.removeprefix("steadyhand/")).exists()] == []
    assert run("env/bin/python", "-m", "compileall", "-q", package, cwd=tmp_path).returncode == 0
    demo_and_audit(tmp_path, "wheel")


def test_a_git_url_runs_on_python_3_12_alone_and_beside_lerobot(tmp_path):
    url = f"git+{ROOT.as_uri()}"
    install(tmp_path, "PYTHON312", "-c", PINS, f"steadyhand @ {url}")
    demo_and_audit(tmp_path, "alone")

    install(tmp_path, "PYTHON312", "-c", PINS, f"steadyhand[lerobot] @ {url}")
    assert run(UV, "pip", "check", "-p", "env", cwd=tmp_path).returncode == 0
    demo_and_audit(tmp_path, "beside")
