"""A contest script to bundle. It prints some values, and then the names of what it compiled."""

import collections
import sys

import numba
from numba.core import event
from numba.extending import intrinsic

N = 1 if sys.argv[-1] == "ONLINE_JUDGE" else int(input())
Pair = collections.namedtuple("Pair", "a b")
event.register("numba:compile", compiled := event.RecordingListener())


def constant(number):
    @numba.njit(cache=True)
    def value():
        return int(number + 0.0)  # or callers would read it from the type

    return value


# First, so that each is the first that its process compiles, and Numba numbers them alike.
seven, other = constant(7), constant(N)
seven(), other()
both = numba.njit(lambda: (seven(), other()))


@numba.njit("i8(i8)", cache=True)
def search(depth):
    return 1 if depth == 0 else search(depth - 1) + search(0)


@numba.njit(cache=True)
def swapped(pair):
    return Pair(pair.b, pair.a)


@intrinsic
def size(typing):
    return numba.int64(), lambda context, *_: context.get_constant(numba.int64, N)


@numba.njit(cache=True)
def sized():
    return size()


LATE = N


@numba.njit("i8()")
def helper():
    return LATE


LATE = 0  # which helper, being compiled already, does not see


@numba.njit(cache=True)
def late():
    return helper()


print(search(3), *swapped(swapped(Pair(1, 2))), *both(), sized(), late())
functions = {entry.data["dispatcher"].py_func for _, entry in compiled.buffer}
print(*sorted(one.__name__ for one in functions if globals().get(one.__name__)))
