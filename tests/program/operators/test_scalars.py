"""Each scalar type and math function, as generated C computes it and as the compiler folds it."""

import operator

import ml_dtypes
import numpy as np
import pytest

from support.weir import run

DTYPES = {
    "bool": np.bool_,
    **{f"{kind[0]}{bits}": np.dtype(f"{kind}{bits}").type for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
INTEGERS = [name for name in DTYPES if name[0] in "iu"]


def literal(value):
    return f"{NAMES[value.dtype]}({value.item()!r})"


def check(folder, cases, *, folded=False, rtol=0.0):
    """A case is (formula with {0} and {1} for operands, their arrays, the expected array)."""
    arrays = list({id(array): array for _, operands, _ in cases for array in operands}.values())
    names = {id(array): f"x{i}" for i, array in enumerate(arrays)}
    parameters = [f"{names[id(array)]}: const {NAMES[array.dtype]}[{array.size}]" for array in arrays]
    body = []
    for j, (formula, operands, expected) in enumerate(cases):
        parameters.append(f"y{j}: {NAMES[expected.dtype]}[{expected.size}]")
        if folded:
            rows = enumerate(zip(*operands, strict=True))
            body += [f"y{j}[{i}] = {formula.format(*map(literal, row))}" for i, row in rows]
        else:
            value = formula.format(*(f"{names[id(array)]}[i]" for array in operands))
            body.append(f"for i in 0..{expected.size} {{ y{j}[i] = {value} }}")
    model = folder / "scalars.weir"
    model.write_text(f"func scalars({', '.join(parameters)}) {{\n" + "\n".join(body) + "\n}\n")
    for (formula, operands, expected), found in zip(cases, run(model, arrays, sanitize=not folded), strict=True):
        found, about = found.view(expected.dtype), f"{formula} of {operands[0].dtype}"
        if "f" in NAMES[expected.dtype]:
            with np.errstate(invalid="ignore"):
                found, expected = found.astype(np.float64), expected.astype(np.float64)
            np.testing.assert_allclose(found, expected, rtol=rtol, err_msg=about)
            assert np.array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0])), about
        else:
            np.testing.assert_array_equal(found, expected, about)


def wrapped(values, name):
    return np.array([value % 2**64 for value in values], np.uint64).astype(DTYPES[name])


def clamped(values, name):
    limits = np.iinfo(DTYPES[name])
    return np.array([int(min(max(value, limits.min), limits.max)) for value in values], DTYPES[name])


def edges(name):
    limits = np.iinfo(DTYPES[name])
    return wrapped([0, 3, limits.max // 2 + 1, limits.max, limits.min, -2], name)


BINARY = {
    "{0} + {1}": operator.add,
    "{0} - {1}": operator.sub,
    "{0} * {1}": operator.mul,
    "{0} / {1}": lambda a, b: b and a // b,
    "{0} % {1}": lambda a, b: b and a % b,
    "min({0}, {1})": min,
    "max({0}, {1})": max,
    "bit_xor({0}, {1})": operator.xor,
    "select({0} < {1}, {0} >> 1, abs({1}) << 3)": lambda a, b: a >> 1 if a < b else abs(b) << 3,
}


@pytest.mark.parametrize("folded", [False, True])
def test_unsigned_integers_are_right_across_their_range(tmp_path, folded):
    cases = []
    for name in ("u16", "u32", "u64"):
        a, b = (grid.ravel() for grid in np.meshgrid(edges(name), edges(name)))
        cases += [(text, [a, b], wrapped(map(f, a.tolist(), b.tolist()), name)) for text, f in BINARY.items()]
    reals = np.array([-1e30, -1.5, 2.5, 65535.5, 4e9, 1e19, 2.0**64, np.inf], np.float32)
    for source in INTEGERS:
        x = edges(source)
        cases += [(f"saturate<{name}>({{0}})", [x], clamped(x.tolist(), name)) for name in INTEGERS if name != source]
        cases += [(f"cast<{name}>({{0}})", [x], x.astype(DTYPES[name])) for name in ("i64", "u64", "f32", "f64")]
        cases.append((f"cast<{source}>({{0}})", [reals], clamped(reals.tolist(), source)))
    check(tmp_path, cases, folded=folded)


@pytest.mark.parametrize("folded", [False, True])
def test_halves_round_to_even(tmp_path, folded):
    cases = []
    for name, infinity in (("f16", 0x7C00), ("bf16", 0x7F80)):
        some = np.array([0, 1, 2, 0x7F, 0x80, 0x3FF, 0x400, 0x3C00, 0x3C01, infinity - 1, infinity, infinity + 1])
        bits = np.concatenate([some, some + 0x8000]) if folded else np.arange(2**16)
        halves, above = (each.astype(np.uint16).view(DTYPES[name]) for each in (bits, bits + 1))
        with np.errstate(invalid="ignore", over="ignore"):
            wide = halves.astype(np.float32)
            ties = (wide / np.float64(2) + above.astype(np.float64) / 2).astype(np.float32)
            near = np.concatenate([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), wide * 1.0005])
            integers = np.array([0, -3, 2049, 2051, 65519, 65520], np.int32)
            # By way of f32, these would round twice.
            tied = np.isfinite(ties)
            doubles = ties[tied].astype(np.float64) * (1 + 2.0**-40)
            cases += [
                ("cast<f32>({0})", [halves], wide),
                ("cast<bool>({0})", [halves], wide != 0),
                (f"cast<{name}>({{0}})", [near], near.astype(DTYPES[name])),
                (f"cast<{name}>({{0}})", [doubles], above[tied]),
                (f"cast<{name}>({{0}})", [integers], integers.astype(DTYPES[name])),
            ]
    check(tmp_path, cases, folded=folded)


@pytest.mark.parametrize("folded", [False, True])
def test_math_functions(tmp_path, folded):
    cases = []
    for dtype in (np.float32, np.float64):
        x, y = np.array([[-7.5, -0.75, 1e-9, 0.5, 3], [2, -0.5, -1, 0.375, -2]], dtype)
        with np.errstate(invalid="ignore"):
            for name in ("log1p", "expm1", "sin", "cos", "tan", "sinh", "cosh"):
                cases.append((name + "({0})", [x], getattr(np, name)(x)))
            for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
                cases.append((f"a{name}({{0}})", [x], getattr(np, "arc" + name)(x)))
        cases += [("atan2({0}, {1})", [x, y], np.arctan2(x, y)), ("fmod({0}, {1})", [x, y], np.fmod(x, y))]
    check(tmp_path, cases, folded=folded, rtol=1e-6)
