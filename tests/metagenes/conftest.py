import pytest

from coexa.engine.methods.nmf import anls


@pytest.fixture
def fitted(monkeypatch):
    """The batches of (rank, restart) that reach the solver from a sweep's first matrix."""
    batches, factorise = [], anls.factorise

    def spy(matrix, jobs, seed, solver, stopping):
        if stopping == anls.Stopping():
            batches.append(jobs)
        return factorise(matrix, jobs, seed, solver, stopping)

    monkeypatch.setattr(anls, "factorise", spy)
    return batches
