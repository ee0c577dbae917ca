import json

from pytest_uaef.plugin.options import FLAGS, INI_ONLY

PLAIN = """
import json, sys

def test_plain():
    heavy = {"pydantic", "boto3", "botocore", "numpy", "yaml", "opentelemetry", "re2"}
    assert not heavy & sys.modules.keys()
    assert sys.gettrace() is None
"""

WATCH = """
import atexit, json, sys
events = []
sys.addaudithook(lambda name, _: name.startswith(("socket.", "subprocess.")) and events.append(name))
atexit.register(lambda: print("WATCHED", json.dumps([events, sorted(sys.modules)])))
"""


def test_a_suite_that_does_not_use_it_pays_nothing(project):
    project.write("test_plain.py", PLAIN)
    project.write("conftest.py", WATCH)
    before = set(project.path.rglob("*"))
    result = project.run("-q", "-p", "no:cacheprovider", subprocess=True)
    result.assert_outcomes(passed=1)
    output, watched = result.text.split("WATCHED")
    events, modules = json.loads(watched)
    assert "uaef" not in output
    assert events == []
    assert not {"pydantic", "boto3", "numpy", "yaml"} & set(modules)
    made = {path.name for path in set(project.path.rglob("*")) - before}
    assert {name for name in made if not name.startswith("runpytest")} <= {"stdout", "stderr"}


def test_settings_meant_for_other_tests_disturb_nothing(project, monkeypatch):
    project.write("test_plain.py", "def test_plain(): pass")
    project.write("pytest.ini", "[pytest]\nuaef_baseline = baseline\n")
    monkeypatch.setenv("UAEF_THRESHOLD", "much")
    for extra in ([], ["-n1"]):
        result = project.run("-q", *extra)
        result.assert_outcomes(passed=1)
        assert "uaef" not in result.text
    assert not (project.path / ".uaef").exists()


def test_every_option_and_marker_has_our_prefix(project):
    project.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--output')")
    project.write("test_plain.py", "def test_plain(): pass")
    project.run("--output=x").assert_outcomes(passed=1)

    def offered(run):
        lines = [*run("--help").outlines, *run("--markers").outlines]
        return {line.split()[0] for line in lines if line.startswith(("  --", "@pytest"))}

    ours = offered(project.run) - offered(project.pytester.runpytest)
    assert len(ours) == len(FLAGS) + 3
    assert all(name.startswith(("--uaef-", "@pytest.mark.uaef")) for name in ours)


def test_the_ini_keys_are_the_settings():
    from pytest_uaef.settings.sources import NAMES

    assert {*FLAGS, *INI_ONLY} == set(NAMES)


def test_it_works_in_an_async_test(project):
    project.test("""
        import asyncio
        ORIGINAL = asyncio.run

        @metric
        async def polite(trace):
            await asyncio.sleep(0)
            return "please" in trace.final_answer

        async def agent(question):
            return f"{question} please"

        @pytest.mark.asyncio
        @pytest.mark.uaef_dataset([Case(input="tea")], agent=agent)
        @pytest.mark.uaef(polite=1)
        async def test_it(uaef, uaef_trace):
            assert uaef.evaluate(uaef_trace).passed
            assert uaef.evaluate(await agent("milk")).passed
            assert asyncio.run is ORIGINAL and ORIGINAL.__module__ == "asyncio.runners"
    """)
    project.run(
        "-p", "asyncio", "-o", "asyncio_default_fixture_loop_scope=function"
    ).assert_outcomes(passed=1)
    assert project.stored().evaluation_count == 2


def test_it_leaves_the_import_system_and_the_garbage_collector_alone(project):
    project.test("""
        import gc, sys

        @pytest.mark.uaef_dataset([Case(input=str(n)) for n in range(2)], agent=str)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
            assert gc.isenabled() and not gc.get_freeze_count()
            assert not [each for each in sys.meta_path if "uaef" in repr(each)]
    """)
    project.run(subprocess=True).assert_outcomes(passed=2)
