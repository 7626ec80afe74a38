"""The two forecasting tables of Wang, Briola and Aste (2023): ablations, and other methods.

Each cell is one fit, and is printed when it is done. The published figures stand beside the measured ones.
"""

import argparse

from benchmarks.bench_forecast import EXCHANGE, SOLAR, backtest, ridge
from simplexnet.io.tables.tables import read_table

HORIZONS = (3, 6, 12, 24)
ABLATIONS = ("hnn", "mlp-hnn", "mlp-res", "mlp")
# RSE and then CORR at each horizon, from the paper's tables 3 and 4.
PUBLISHED = {
    "exchange": {
        "LSTM-HNN": ((0.022, 0.027, 0.040, 0.049), (0.976, 0.968, 0.956, 0.938)),
        "LSTM-MLP-HNN": ((0.028, 0.034, 0.046, 0.054), (0.965, 0.957, 0.945, 0.928)),
        "LSTM-MLP-RES": ((0.031, 0.035, 0.052, 0.059), (0.850, 0.829, 0.835, 0.828)),
        "LSTM-MLP": ((0.029, 0.037, 0.054, 0.056), (0.845, 0.838, 0.834, 0.824)),
        "MTGNN": ((0.019, 0.025, 0.034, 0.045), (0.978, 0.970, 0.955, 0.937)),
        "TPA-LSTM": ((0.017, 0.024, 0.034, 0.044), (0.979, 0.970, 0.956, 0.938)),
        "AR": ((0.022, 0.027, 0.035, 0.044), (0.973, 0.965, 0.952, 0.935)),
    },
    "solar": {
        "LSTM-HNN": ((0.190, 0.270, 0.354, 0.446), (0.981, 0.964, 0.942, 0.902)),
        "LSTM-MLP-HNN": ((0.207, 0.292, 0.365, 0.454), (0.980, 0.959, 0.936, 0.893)),
        "LSTM-MLP-RES": ((0.245, 0.340, 0.409, 0.501), (0.972, 0.944, 0.905, 0.898)),
        "LSTM-MLP": ((0.307, 0.361, 0.425, 0.697), (0.956, 0.937, 0.898, 0.723)),
        "MTGNN": ((0.177, 0.234, 0.310, 0.427), (0.985, 0.972, 0.950, 0.903)),
        "TPA-LSTM": ((0.180, 0.234, 0.323, 0.438), (0.985, 0.974, 0.948, 0.908)),
        "AR": ((0.243, 0.379, 0.591, 0.869), (0.971, 0.926, 0.810, 0.531)),
    },
}


def measured(values, horizon, window, ablations, epochs):
    """(model, RSE, CORR) for the paper's models, and then for ours and the baselines."""
    for name in ablations:
        scores = backtest(values, horizon, window, preset="paper", architecture=name, max_epochs=epochs)[1]
        yield f"LSTM-{name.upper()}", *scores.loc["model", ["rse", "corr"]]
    scores = backtest(values, horizon, window, max_epochs=epochs)[1].rename({"model": "default"})
    yield from scores[["rse", "corr"]].itertuples()
    yield "ridge", ridge(values, horizon), None


def show(*cells):
    texts = ("" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecast_paper", description=__doc__)
    parser.add_argument("--solar", help="the paper's solar_AL.txt, to use instead of the stand-in")
    parser.add_argument("--data", nargs="+", choices=list(PUBLISHED), default=list(PUBLISHED))
    parser.add_argument("--horizons", nargs="+", type=int, choices=HORIZONS, default=HORIZONS)
    parser.add_argument("--ablations", nargs="+", choices=ABLATIONS, default=ABLATIONS)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    print("| data | horizon | model | RSE | CORR | published RSE | published CORR |\n" + "|---" * 7 + "|")
    for data in options.data:
        stands_in = data == "solar" and not options.solar
        name, window, published = ("solar stand-in", 30, {}) if stands_in else (data, 168, PUBLISHED[data])
        values = read_table(EXCHANGE if data == "exchange" else options.solar or SOLAR).to_numpy()
        for horizon in options.horizons:
            theirs = {model: [row[HORIZONS.index(horizon)] for row in rows] for model, rows in published.items()}
            for model, *ours in measured(values, horizon, window, options.ablations, options.epochs):
                show(name, horizon, model, *ours, *theirs.pop(model, (None, None)))
            for model, figures in theirs.items():
                show(name, horizon, model, None, None, *figures)


if __name__ == "__main__":
    main()
