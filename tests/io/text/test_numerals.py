import numpy as np

from simplexnet.io.text.numerals import formatted


def test_every_kind_of_float_reads_back_bit_for_bit():
    bits = np.random.default_rng(0).integers(0, 2**64, 300_000, dtype=np.uint64).view(np.float64)
    finite = np.append(bits[np.isfinite(bits)], [0.0, -0.0, 5e-324, np.finfo(float).max, 1e22, 0.1])
    for values in (
        finite,
        np.array([1.5, np.nan, np.inf, -np.inf]),
        np.float32([0.1, 1e-30]),
        finite[:9].astype(">f8"),
    ):
        read = np.array([float(word) for word in b"".join(formatted("{}\n", values)).split()])
        assert read.tobytes() == values.astype(np.float64).tobytes()


def test_tables_of_several_types_stand_side_by_side(monkeypatch):
    monkeypatch.setattr("simplexnet.io.text.numerals._NUMBERS", 20)
    rng, template = np.random.default_rng(1), "{}: {},{}]{} [{}\n"
    tables = [np.arange(11) - 5, rng.integers(9, size=(11, 4))[:, ::2] / 4, np.empty((11, 0)), np.full((11, 2), 2**63)]
    expected = "".join(template.format(i, *a, *b) for i, a, _, b in zip(*(t.tolist() for t in tables), strict=True))
    assert b"".join(formatted(template, *tables)).decode() == expected
