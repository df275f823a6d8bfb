"""Write the Python messages from the schema. With --check, fail if they are stale instead."""

import re
import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
GENERATED = ROOT / "bridge/worldbridge/protocol/generated"


def for_any_runtime(code: str) -> str:
    """Drop the refusal of every older protobuf. The rest is a descriptor, which they all read."""
    check = r"from .* import runtime_version .*\n|_runtime_version\.Validate[^)]*\)\n"
    return re.sub(check, "", code)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"-I{ROOT / 'proto'}", f"--python_out={folder}", f"--pyi_out={folder}"]
        if protoc.main(["protoc", *options, "worldbridge/v1/simulator.proto"]):
            sys.exit(1)
        for fresh in Path(folder).rglob("*_pb2.*"):
            kept, code = GENERATED / fresh.name, for_any_runtime(fresh.read_text())
            if "--check" not in sys.argv:
                kept.write_text(code)
            elif kept.read_text() != code:
                sys.exit(f"{kept} is stale. Run: make messages")


if __name__ == "__main__":
    main()
