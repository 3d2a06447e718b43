import pytest


@pytest.fixture
def runs_of(monkeypatch):
    """Takes a module of tenon.ray, and gives a list that gets the number of rows of x in each run that it starts."""
    from tenon.ray._rows import run_afresh

    counts = []

    def run(session, feeds, *timeout):
        counts.append(len(feeds["x"]))
        return run_afresh(session, feeds, *timeout)

    def watch(module):
        monkeypatch.setattr(f"tenon.ray.{module}.run_afresh", run)
        return counts

    return watch
