"""Find points in finite elements, which may be curved, by inverting their geometry.

Start with `locator.py`. `mesh.py` has the elements as polynomials, and `newton.py` the steps that the index and the
graphs share.
"""
