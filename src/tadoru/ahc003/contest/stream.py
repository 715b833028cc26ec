"""The official generator's random numbers: ChaCha20, as Rust's rand 0.7.3 draws from it."""

import struct
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

# rand_core expands a 64-bit seed into a key with PCG32.
_PCG_MULTIPLIER = 6364136223846793005
_PCG_INCREMENT = 11634580027462260723
_WORD = 2**32
_WORDS_AT_A_TIME = 1024


def _key(seed: int) -> bytes:
    state, words = seed, []
    for _ in range(8):
        state = (state * _PCG_MULTIPLIER + _PCG_INCREMENT) % 2**64
        mixed, turn = (((state >> 18) ^ state) >> 27) % _WORD, state >> 59
        words.append((mixed >> turn | mixed << (32 - turn)) % _WORD)
    return struct.pack("<8I", *words)


def _words(seed: int) -> Iterator[int]:
    keystream = Cipher(algorithms.ChaCha20(_key(seed), nonce=bytes(16)), mode=None).encryptor()
    while True:
        block = keystream.update(bytes(4 * _WORDS_AT_A_TIME))
        yield from struct.unpack(f"<{_WORDS_AT_A_TIME}I", block)


class Stream:
    """Uniform draws from half-open ranges."""

    def __init__(self, seed: int) -> None:
        self._words = _words(seed)

    def integer(self, low: int, high: int) -> int:
        count = high - low
        zone = (count << (32 - count.bit_length())) - 1
        while True:
            value, rest = divmod(next(self._words) * count, _WORD)
            if rest <= zone:
                return low + value

    def real(self, low: float, high: float) -> float:
        while True:
            bits = next(self._words) + next(self._words) * _WORD
            value = (bits >> 12) * 2.0**-52 * (high - low) + low
            if value < high:
                return value
