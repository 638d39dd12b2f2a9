"""Fixtures for all tests, and the closing line of a run."""
import pytest

from support import DEVICES, REQUIRED, device_options


def pytest_configure(config):
    if unknown := REQUIRED - set(DEVICES):
        raise pytest.UsageError(f"LOCKSTEP_REQUIRE has {unknown.pop()}; choose among "
                                + ", ".join(DEVICES))


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Keeps the user's tuning and sync mode out of the tests, and the tests out of their cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCKSTEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LOCKSTEP_SYNC", raising=False)
        patch.delenv("SWAN_SYNC", raising=False)
        yield


@pytest.fixture(params=DEVICES)
def device(request):
    """The options that choose each kind of device in turn. An absent one skips."""
    return device_options(request.param) or pytest.skip(f"no {request.param} device here")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error"))
        print(f"{passed} passed, {failed + errors} failed")
