from decimal import Decimal

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.io.text.scan import text_numbers


@pytest.mark.parametrize("template", ["%r", "%.6f", "%.9e", "%.17g", "%.18e", "%.30E"])
def test_floats_are_rounded_as_python_rounds_them(template):
    rng = np.random.default_rng(0)
    words = [template % x for x in (rng.normal(size=5000) * 10.0 ** rng.integers(-80, 80, 5000)).tolist()]
    assert text_numbers(" ".join(words), whole=False).tolist() == list(map(float, words))


def test_floats_near_the_middle_of_two_doubles():
    rng = np.random.default_rng(0)
    middles = [(Decimal(x) + Decimal(np.nextafter(x, 2))) / 2 for x in rng.random(3000).tolist()]
    words = [f"{middle:.{rng.integers(15, 27)}e}" for middle in middles]
    words += ["9007199254740993", "9007199254740995", "1e23", "4.9e-324", "1.7976931348623157e308"]
    assert text_numbers(" ".join(words), whole=False).tolist() == list(map(float, words))


def test_spellings():
    assert text_numbers("+.5 5. -1.5D+2 007 1E0 -inf", whole=False).tolist() == [0.5, 5, -150, 7, 1, -np.inf]
    assert text_numbers("+5 -0 3.0 9223372036854775807", whole=True).tolist() == [5, 0, 3, 2**63 - 1]


@pytest.mark.parametrize("word", [".", "-", "1e", "1.2.3", "1,5", "x", "1e+"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_bad_number_is_named_with_its_line(word, whole):
    with pytest.raises(sn.InputError, match="line 2 has"):
        text_numbers(f"1\r\n2 {word}", whole)
