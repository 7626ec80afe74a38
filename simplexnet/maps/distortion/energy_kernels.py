"""The energies of cells and hinges, with their gradients.

F is a cell's (m, d) Jacobian from rest, and C = F^T F. A cell that fills its space has the symmetric Dirichlet
energy |F|^2 + |F^-1|^2, written as |F|^2 + |cof F|^2 / det(F)^2. With a `softness` e above zero, the determinant is
replaced by (det + sqrt(det^2 + e^2)) / 2, which is positive for inverted cells too, as in Garanzha and others,
"Foldover-free maps in 50 lines of code". A triangle in space has no side to turn over to, and pays for its distance
from a rotation.
"""

import math
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.jit import Size, hot_kernel, inline, scratch

RIGIDITY = 4.0  # makes a triangle in space as stiff at rest as one in the plane


class Samples(NamedTuple):
    """k elements of one kind with n nodes each, and the q places in each where its Jacobian is taken."""

    nodes: Ints  # (k, n)
    slopes: Floats  # (q, n, d) of the shape functions, on the reference element
    inverses: Floats  # (k, q, d, d) of the Jacobians from the reference element to the element at rest
    weights: Floats  # (k, q) measure times stiffness; zero for a place that does not count


class Hinges(NamedTuple):
    """Pairs of triangles on one edge. The far corner of the second is expected at a place in the frame of the first."""

    nodes: Ints  # (h, 4) the first triangle, then that corner
    places: Floats  # (h, 3) along the first triangle's two edges from its first corner, and along its normal
    weights: Floats  # (h,)


@inline
def _jacobian(s: Samples, e: int, q: int, x: Floats, F: Floats, dim: Size, space: Size) -> None:
    J, first = scratch(np.float64, (space, dim)), s.nodes[e, 0]
    if s.nodes.shape[1] == len(dim) + 1:
        for i in range(len(space)):
            for a in range(len(dim)):
                J[i, a] = x[s.nodes[e, a + 1], i] - x[first, i]
    else:
        for i in range(len(space)):
            for a in range(len(dim)):
                J[i, a] = 0.0
        for node in range(1, s.nodes.shape[1]):
            for i in range(len(space)):
                for a in range(len(dim)):
                    J[i, a] += (x[s.nodes[e, node], i] - x[first, i]) * s.slopes[q, node, a]
    for i in range(len(space)):
        for b in range(len(dim)):
            F[i, b] = 0.0
            for a in range(len(dim)):
                F[i, b] += J[i, a] * s.inverses[e, q, a, b]


@inline
def _invariants(F: Floats, C: Floats, cofactors: Floats, dim: Size, space: Size) -> tuple[float, float, float]:
    """Fill in C and the determinant's gradient. Returns |F|^2, |cof F|^2 and the determinant."""
    first = second = det = 0.0
    for a in range(len(dim)):
        for b in range(len(dim)):
            C[a, b] = 0.0
            for i in range(len(space)):
                C[a, b] += F[i, a] * F[i, b]
        first += C[a, a]
    if len(dim) < len(space):
        det = math.sqrt(max(C[0, 0] * C[1, 1] - C[0, 1] ** 2, 1e-30))
        for i in range(len(space)):
            for a in range(2):
                cofactors[i, a] = (F[i, a] * C[1 - a, 1 - a] - F[i, 1 - a] * C[0, 1]) * (1 / det)
        return first, first, det
    for i in range(len(dim)):
        for a in range(len(dim)):
            if len(dim) == 2:
                cofactors[i, a] = F[1 - i, 1 - a] if i == a else -F[1 - i, 1 - a]
            else:
                j, k, b, c = (i + 1) % 3, (i + 2) % 3, (a + 1) % 3, (a + 2) % 3
                cofactors[i, a] = F[j, b] * F[k, c] - F[j, c] * F[k, b]
            second += cofactors[i, a] ** 2
        det += F[i, 0] * cofactors[i, 0]
    return first, second, det


@inline
def _barrier(det: float, softness: float) -> tuple[float, float, float]:
    """1 / det^2, softened, and its first two derivatives."""
    if softness == 0:
        reciprocal = 1 / det
        value = reciprocal * reciprocal
        return value, -2 * value * reciprocal, 6 * value * value
    root = math.sqrt(det * det + softness * softness)
    value = (2 / (det + root) if det > 0 else 2 * (root - det) / (softness * softness)) ** 2
    return value, -2 * value / root, value * (4 + 2 * det / root) / (root * root)


@inline
def _balance(softness: float, dim: int) -> tuple[float, float]:
    """The barrier's weight at which a cell at rest feels no force, and that cell's energy."""
    value, slope, _ = _barrier(1.0, softness)
    weight = -2 / (2 * (dim - 1) * value + (dim + softness) * slope)
    return weight, dim + weight * (dim + softness) * value


@hot_kernel
def add_distortion(
    s: Samples, x: Floats, softness: float, gradient: Floats, least: Floats, stiffness: Floats, dim: Size, space: Size
) -> float:
    """The energy above rest, whose gradient is added. Infinite if a cell is inverted and `softness` is zero.

    `least` and `stiffness`, both (k,), get each element's least determinant and greatest curvature.
    """
    F, cofactors = scratch(np.float64, (space, dim)), scratch(np.float64, (space, dim))
    C, stress = scratch(np.float64, (dim, dim)), scratch(np.float64, (space, dim))
    balance, at_rest = _balance(softness, len(dim))
    total = 0.0
    for e in range(len(s.nodes)):
        least[e], stiffness[e] = np.inf, 1.0
        for q in range(s.weights.shape[1]):
            weight = s.weights[e, q]
            if weight == 0:
                continue
            _jacobian(s, e, q, x, F, dim, space)
            first, second, det = _invariants(F, C, cofactors, dim, space)
            least[e] = min(least[e], det)
            if len(dim) < len(space):
                stretches = math.sqrt(first + 2 * det)  # their sum
                total += weight * RIGIDITY * (first - 2 * stretches + 2)
                by_first, by_second, by_det = RIGIDITY * (1 - 1 / stretches), 0.0, -2 * RIGIDITY / stretches
            else:
                value, slope, curvature = _barrier(det, softness)
                energy = first + balance * (second + softness) * value - at_rest
                total += weight * energy if det > 0 or softness > 0 else np.inf
                by_first, by_second, by_det = 1.0, balance * value, balance * (second + softness) * slope
                stiffness[e] = max(stiffness[e], 1 + balance * (second + softness) * curvature * second / 24)
            for i in range(len(space)):
                for a in range(len(dim)):
                    of_second = F[i, a]
                    if len(dim) == 3:
                        of_second *= first
                        for b in range(3):
                            of_second -= F[i, b] * C[b, a]
                    stress[i, a] = weight * (
                        2 * (by_first * F[i, a] + by_second * of_second) + by_det * cofactors[i, a]
                    )
            _add_forces(s, e, q, stress, gradient, dim, space)
    return total


@inline
def _add_forces(s: Samples, e: int, q: int, stress: Floats, gradient: Floats, dim: Size, space: Size) -> None:
    pulled = scratch(np.float64, (space, dim))
    for i in range(len(space)):
        for a in range(len(dim)):
            pulled[i, a] = 0.0
            for b in range(len(dim)):
                pulled[i, a] += stress[i, b] * s.inverses[e, q, a, b]
    if s.nodes.shape[1] == len(dim) + 1:
        for i in range(len(space)):
            total = 0.0
            for a in range(len(dim)):
                gradient[s.nodes[e, a + 1], i] += pulled[i, a]
                total += pulled[i, a]
            gradient[s.nodes[e, 0], i] -= total
    else:
        for node in range(s.nodes.shape[1]):
            for i in range(len(space)):
                total = 0.0
                for a in range(len(dim)):
                    total += pulled[i, a] * s.slopes[q, node, a]
                gradient[s.nodes[e, node], i] += total


@hot_kernel
def fill_stiffness(s: Samples, x: Floats, softness: float, blocks: Floats, dim: Size, space: Size) -> None:
    """(k, n, n) each element's stiffness: a Laplacian that is about its energy's Hessian in any one coordinate."""
    F, cofactors = scratch(np.float64, (space, dim)), scratch(np.float64, (space, dim))
    C, metric = scratch(np.float64, (dim, dim)), scratch(np.float64, (dim, dim))
    pulled, row = scratch(np.float64, (dim, dim)), scratch(np.float64, (dim,))
    balance, _ = _balance(softness, len(dim))
    for e in range(len(s.nodes)):
        for q in range(s.weights.shape[1]):
            if s.weights[e, q] == 0:
                continue
            _jacobian(s, e, q, x, F, dim, space)
            first, second, det = _invariants(F, C, cofactors, dim, space)
            value, _, curvature = _barrier(det, softness)
            # Newton's step would widen a crushed cell by a third. The secant's takes it to its size at once.
            secant = value ** (-0.5 / len(dim)) if value > 1 else 1.0
            for a in range(len(dim)):
                for b in range(len(dim)):
                    metric[a, b] = 1.5 * RIGIDITY * (a == b)
                    if len(dim) == len(space):
                        squeeze = 0.0
                        for i in range(len(space)):
                            squeeze += cofactors[i, a] * cofactors[i, b]
                        shear = 2.0 * (a == b) if len(dim) == 2 else first * (a == b) - C[a, b]
                        barrier = value * shear + (second + softness) * curvature * squeeze / len(dim) ** 2
                        metric[a, b] = 2 * (a == b) + balance * barrier * secant
            for a in range(len(dim)):
                for b in range(len(dim)):
                    pulled[a, b] = 0.0
                    for c in range(len(dim)):
                        for d in range(len(dim)):
                            pulled[a, b] += s.inverses[e, q, a, c] * metric[c, d] * s.inverses[e, q, b, d]
            for one in range(s.nodes.shape[1]):
                for b in range(len(dim)):
                    row[b] = 0.0
                    for a in range(len(dim)):
                        row[b] += s.weights[e, q] * s.slopes[q, one, a] * pulled[a, b]
                for other in range(s.nodes.shape[1]):
                    for b in range(len(dim)):
                        blocks[e, one, other] += row[b] * s.slopes[q, other, b]


@inline
def _largest_root(first: float, second: float, third: float) -> float:
    """Of t^3 - first t^2 + second t - third, whose roots are real and not negative."""
    mean = first / 3
    spread = math.sqrt(max(mean * mean - second / 3, 0.0))
    cosine = (mean**3 - mean * second / 2 + third / 2) / (spread**3 + 1e-300)
    return mean + 2 * spread * math.cos(math.acos(min(max(cosine, -1.0), 1.0)) / 3)


@hot_kernel
def measure_stretches(
    start: int, stop: int, s: Samples, x: Floats, means: Floats, largest: Floats, dim: Size, space: Size
) -> None:
    """For some simplices, the mean of the squared principal stretches and their inverses, and the largest of those."""
    F, cofactors, C = (
        scratch(np.float64, (space, dim)),
        scratch(np.float64, (space, dim)),
        scratch(np.float64, (dim, dim)),
    )
    for e in range(start, stop):
        _jacobian(s, e, 0, x, F, dim, space)
        first, second, det = _invariants(F, C, cofactors, dim, space)
        square = max(det * det, 1e-60)
        means[e] = (first + second / square) / (2 * len(dim))
        if len(dim) == 2:
            most = first / 2 + math.sqrt(max(first * first / 4 - square, 0.0))
            largest[e] = math.sqrt(max(most, most / square))
        else:
            inverse = _largest_root(second / square, first / square, 1 / square)
            largest[e] = math.sqrt(max(_largest_root(first, second, square), inverse))


@hot_kernel
def find_slots(nodes: Ints, starts: Array, columns: Array, slots: Array) -> None:
    """(k, n, n) where each pair of an element's nodes is among the entries of a matrix with sorted rows."""
    for e in range(len(nodes)):
        for one in range(nodes.shape[1]):
            start, stop = starts[nodes[e, one]], starts[nodes[e, one] + 1]
            for other in range(nodes.shape[1]):
                low, count = start, stop - start
                while count > 1:
                    half = count // 2
                    low += half * (columns[low + half] <= nodes[e, other])
                    count -= half
                slots[e, one, other] = low


@inline
def _cross(a: Floats, b: Floats, out: Floats) -> None:
    for i in range(3):
        out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]


@hot_kernel
def add_bending(h: Hinges, x: Floats, gradient: Floats) -> float:
    """The weighted squares of how far each far corner is from its place, whose gradient is added.

    The normal is as long as the root of its triangle's doubled area, so that a similarity bends nothing.
    """
    u, v, normal = scratch(np.float64, 3), scratch(np.float64, 3), scratch(np.float64, 3)
    force, turn = scratch(np.float64, 3), scratch(np.float64, 3)
    by_u, by_v = scratch(np.float64, 3), scratch(np.float64, 3)
    total = 0.0
    for e in range(len(h.nodes)):
        a, b, c, far = h.nodes[e, 0], h.nodes[e, 1], h.nodes[e, 2], h.nodes[e, 3]
        for i in range(3):
            u[i], v[i] = x[b, i] - x[a, i], x[c, i] - x[a, i]
        _cross(u, v, normal)
        reciprocal = 1 / (normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2 + 1e-300)
        lift, along = h.places[e, 2] * math.sqrt(math.sqrt(reciprocal)), 0.0
        for i in range(3):
            miss = x[far, i] - x[a, i] - h.places[e, 0] * u[i] - h.places[e, 1] * v[i] - lift * normal[i]
            force[i] = 2 * h.weights[e] * miss
            total += h.weights[e] * miss * miss
            along += force[i] * normal[i]
        for i in range(3):
            turn[i] = lift * (force[i] - 0.5 * along * reciprocal * normal[i])
        _cross(v, turn, by_u)
        _cross(turn, u, by_v)
        for i in range(3):
            on_b, on_c = h.places[e, 0] * force[i] + by_u[i], h.places[e, 1] * force[i] + by_v[i]
            gradient[far, i] += force[i]
            gradient[b, i] -= on_b
            gradient[c, i] -= on_c
            gradient[a, i] += on_b + on_c - force[i]
    return total
