"""Store a small suite in every form, for later releases to open.

    python -m tests.store.make_fixture tests/store/format_2

Run it once for each new format, and never again for an old one: test_formats.py opens them all.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

KEY = b64encode(b"a key that protects only a test.").decode()

SUITE = """
import pytest
from pytest_uaef import Case

def case(name, order):
    call = {"name": "refund", "arguments": {"order": order}, "result": "done"}
    told = {"role": "system", "content": "Refund only what was paid. " * 12}
    said = {"role": "user", "content": "Refund it. I am ann@example.com."}
    trace = {"messages": [told, said], "tool_calls": [call], "final_answer": "Refunded."}
    expected = [{"name": "refund", "arguments": {"order": "A1"}}]
    return Case(id=name, input="Refund it.", trace=trace, expected_tool_calls=expected)

@pytest.mark.uaef_dataset([case("right", "A1"), case("wrong", "B2")])
@pytest.mark.uaef(tool_trajectory=1, pass_rate=0.5)
def test_refund(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""


def main(target):
    import tests.conftest  # noqa: F401 - dummy credentials
    from tests.store.cloud import Cloud

    cloud = Cloud()
    os.environ["AWS_ENDPOINT_URL"] = cloud.url
    cloud.new_store()
    os.environ.update(UAEF_DYNAMODB_TABLE=cloud.table, UAEF_S3_BUCKET=cloud.bucket)
    project = Path(tempfile.mkdtemp())
    (project / "pytest.ini").write_text("[pytest]\n")
    (project / "test_refund.py").write_text(SUITE)

    def run(*command, **variables):
        subprocess.run(command, cwd=project, env=os.environ | variables, check=True)

    os.environ["UAEF_STORE"] = ".uaef"
    run("pytest", "--uaef-set-baseline", f"--uaef-report={target / 'export.json'}")
    encrypted = f"--uaef-report={target / 'encrypted.json'}"
    run("pytest", "--uaef-store=none", encrypted, UAEF_ENCRYPTION_KEY=KEY)
    run("uaef", "copy", "run-1", "--to=aws", "--set-baseline")
    for store in (".uaef", "aws"):
        run("uaef", "copy", "run-1", f"--to={store}", "--append")
    ignored = shutil.ignore_patterns("runs", ".git*", ".lock")
    shutil.copytree(project / ".uaef", target / "folder", ignore=ignored)
    objects = {key: body.decode() for key, body in cloud.objects().items()}
    held = {"bucket": cloud.bucket, "rows": cloud.rows(), "objects": objects}
    (target / "aws.json").write_text(json.dumps(held, indent=2) + "\n")
    shutil.rmtree(project)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
