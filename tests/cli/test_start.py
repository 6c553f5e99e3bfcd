"""What the installed `ktrio` runs."""

import subprocess
import sys

PROGRAM = """
import gc, sys, _ktrio_command
status = _ktrio_command.main()
print(status, gc.isenabled(), {"click", "pygments", "rich"} & sys.modules.keys())
"""


def test_the_command_runs_with_the_collector_on_and_without_the_command_of_httpx(tmp_path):
    arguments = ["logs", "web", f"--kubeconfig={tmp_path / 'absent'}"]
    command = [sys.executable, "-W", "error", "-c", PROGRAM, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "1 True set()\n"
    assert done.stderr.startswith("ktrio: error: ")
