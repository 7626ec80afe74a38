"""The HNN and the paper's three ablations of it."""

# For each architecture: whether a neuron reads only its faces, and whether every level feeds the readout.
ARCHITECTURES = {
    "hnn": (True, True),
    "mlp-hnn": (True, False),
    "mlp-res": (False, True),
    "mlp": (False, False),
}
