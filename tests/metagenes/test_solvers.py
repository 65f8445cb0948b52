import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from bench.workloads import nmf_matrix
from coexa.engine.methods.nmf import anls
from coexa.engine.methods.nmf.anls import Fits, Matrix, Stopping
from coexa.kernels.backends import backend_for
from coexa.kernels.nmf import SolverPasses


def plain_half_step(x, b, gram, orders, relaxation, solver):
    """One column's step, in float64."""
    x, diagonal = x.copy(), np.diag(gram)
    b = b + relaxation * (b - gram @ x)
    size = 1
    for order in orders:
        if solver == "cd":
            for c in order:
                x[c] = max(0, x[c] - (gram[c] @ x - b[c]) / diagonal[c])
        else:
            gradient = gram @ x - b
            move = np.maximum(x - size * gradient / diagonal, 0) - x
            curvature = max(move @ gram @ move, 1e-30)
            x += min(1, -(gradient @ move) / curvature) * move
            size = np.clip(move**2 @ diagonal / curvature, 1 / len(x), 1e3)
    return x


def factors(matrix, solution):
    backend, (genes, samples) = matrix.backend, matrix.shape
    w = solution.fits.split(backend.download(solution.w)[:, :genes].astype(float))
    h = solution.fits.split(backend.download(solution.h)[:, :samples] * matrix.scale)
    return [(own_w.T, own_h.astype(float)) for own_w, own_h in zip(w, h, strict=True)]


@pytest.mark.parametrize(
    ("solver", "ranks"),
    [
        ("cd", [1, 16, 7]),
        ("cd", [45, 33]),
        ("cd", [128]),
        ("cd", [131]),
        ("pg", [5, 13]),
        ("pg", [50]),
    ],
)
def test_a_half_step_equals_the_plain_one(device, solver, ranks):
    backend, rng = backend_for(device), np.random.default_rng(0)
    fits = Fits(backend, np.array(ranks))
    other = rng.gamma(0.3, 1, (sum(ranks), 576)).astype(np.float32)
    x = np.maximum(rng.normal(size=(sum(ranks), 192)), 0).astype(np.float32) / max(ranks)
    b = other @ rng.normal(0.2, 1, (576, 192)).astype(np.float32)
    relaxation = rng.uniform(0, 0.7, len(ranks)).astype(np.float32)

    stack, grams = backend.upload(x.copy()), backend.grams(backend.upload(other), fits.fit_rows)
    arguments = backend.upload(b.copy()), grams, fits.fit_rows, backend.upload(relaxation)
    sums = backend.download(backend.nnls_update(stack, *arguments, SolverPasses(solver, 3, 2)))

    orders = backend.download(fits.fit_rows.orders).T
    parts = zip(*map(fits.split, (other, x, b, orders, backend.download(stack))), strict=True)
    for fit, (own_other, own_x, own_b, own_orders, found) in enumerate(parts):
        gram, own_x = own_other.astype(float) @ own_other.T, own_x.astype(float)
        assert_allclose(backend.download(grams)[fit, : len(gram), : len(gram)], gram, rtol=1e-5)
        gradient = gram @ own_x - own_b
        projected = np.sum(np.minimum(own_x, gradient / np.diag(gram)[:, None]) * gradient)
        assert_allclose(sums[fit], [projected, np.sum(own_x * (gradient - own_b))], rtol=1e-4)
        for column in (0, 63, 64, 129, 191):
            problem = own_x[:, column], own_b[:, column], gram, own_orders.T[2:5], relaxation[fit]
            assert_allclose(found[:, column], plain_half_step(*problem, solver), atol=2e-5)


@pytest.mark.parametrize("solver", ["cd", "pg"])
@pytest.mark.parametrize("offset", [0, -1.5])
def test_fits_end_where_exact_least_squares_gains_nothing(device, solver, offset):
    values = nmf_matrix(90, 37, 3) + offset
    matrix = Matrix(backend_for(device), values)
    solution = anls.factorise(matrix, [(2, 0), (5, 0), (3, 1)], 0, solver, Stopping(1e-5))
    assert solution.converged.all() and len(set(solution.steps)) > 1
    for (w, h), error in zip(factors(matrix, solution), solution.errors, strict=True):
        assert w.min() >= 0 and h.min() >= 0
        residuals = [
            values - w @ h,
            [nnls(w, column)[1] for column in values.T],
            [nnls(h.T, row)[1] for row in values],
        ]
        errors = [np.linalg.norm(residual) / np.linalg.norm(values) for residual in residuals]
        assert_allclose(errors, error, atol=2e-6)


@pytest.mark.parametrize("solver", ["cd", "pg"])
def test_a_fit_begun_on_the_sketch_converges_on_the_matrix(solver):
    values = nmf_matrix(500, 300, 6)
    matrix = Matrix(backend_for("cpu"), values)
    solution = anls.factorise(matrix, [(6, 0)], 0, solver, Stopping())
    assert matrix.sketch(16) is not None
    ((w, h),) = factors(matrix, solution)
    residual = w @ h - values
    projected = 0
    for x, other, gradient in ((w, h.T, residual @ h.T), (h.T, w, residual.T @ w)):
        projected += np.sum(np.minimum(x, gradient / np.sum(other**2, axis=0)) * gradient)
    assert np.sqrt(projected) < 1e-4 * np.linalg.norm(values)
    assert_allclose(solution.errors, np.linalg.norm(residual) / np.linalg.norm(values), atol=2e-6)


def test_noise_has_no_sketch():
    assert (
        Matrix(backend_for("cpu"), np.random.default_rng(0).random((3000, 300))).sketch(16) is None
    )


def test_a_fit_at_its_step_limit_reports_its_true_error():
    values = nmf_matrix(200, 140, 5)
    matrix = Matrix(backend_for("cpu"), values)
    solution = anls.factorise(matrix, [(128, 0)], 0, "cd", Stopping(max_steps=6))
    ((w, h),) = factors(matrix, solution)
    assert not solution.converged[0] and solution.steps[0] == 6
    assert_allclose(solution.errors, np.linalg.norm(values - w @ h) / np.linalg.norm(values), 1e-4)


def test_the_other_factor_is_the_least_squares_solution(device):
    backend, values = backend_for(device), nmf_matrix(64, 20, 3)
    fixed = np.random.default_rng(0).random((4, 64), np.float32)
    matrix, fits, w = (
        Matrix(backend, values, 1),
        Fits(backend, np.array([4])),
        backend.upload(fixed),
    )
    h = anls.solve_other_factor(matrix.exact, fits, w, 1e-6)
    solutions, residuals = zip(*(nnls(fixed.T, column) for column in values.T), strict=True)
    assert_allclose(backend.download(h)[:, :20].T, solutions, atol=1e-4)
    assert_allclose(
        anls.squared_errors(matrix.exact, fits, w, h), np.dot(residuals, residuals), 1e-5
    )


@pytest.mark.parametrize("rows", [1, 2, 3, 11])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_packed_matrix_multiplies_as_numpy_does(rows, is_transposed):
    from coexa.kernels.cpu.thin_products import Packed

    rng = np.random.default_rng(rows)
    matrix = rng.normal(size=(320, 96)).astype(np.float32)
    matrix = matrix.T if is_transposed else matrix
    stack = rng.normal(size=(rows, len(matrix))).astype(np.float32)
    expected = stack.astype(float) @ matrix
    np.testing.assert_allclose(Packed(matrix).left_times(stack), expected, atol=1e-4)
