import numba

from coexa.kernels import cpu
from coexa.kernels.cpu import pairs_exact, voting


def stamp_of(function):
    return function._cache._impl.locator.get_source_stamp()


def test_a_change_to_any_kernel_outdates_all_of_them_and_no_one_elses():
    assert stamp_of(pairs_exact.support) == stamp_of(voting.cross_validate)
    assert stamp_of(voting.cross_validate) == cpu._digest_of_all_kernels()
    assert stamp_of(numba.njit(cache=True)(stamp_of)) != cpu._digest_of_all_kernels()
