"""Every benchmark, or those named: python -m benchmarks [steps runner ...]"""

import subprocess
import sys

from worldbridge.protocol.errors import suggest

NAMES = [
    *("steps", "lifecycle", "distance", "runner", "scoring", "training"),
    *("learners", "devices", "discoveryworld", "godot", "godot_policy"),
]

chosen, failed = sys.argv[1:] or NAMES, []
for name in chosen:
    if name not in NAMES:
        sys.exit(f"there is no benchmark {name!r}. {suggest(name, NAMES)}")
for name in chosen:
    print(f"\n## {name}\n", flush=True)
    # A process each, so that none runs beside another's threads.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
if failed:
    sys.exit(f"failed: {', '.join(failed)}")
