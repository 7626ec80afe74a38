import gzip

import numpy as np
import pandas as pd
import pytest

import simplexnet as sn
from simplexnet.nets.export.runtime import read_metadata

QUICK = ["--members", 1, "--epochs", 16, "--json"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400)}).round(3)
    frame["town"] = rng.choice(["Leeds", "York"], 400)
    frame["price"] = (frame["a"].abs() + (frame["town"] == "York")).round(3)
    frame.to_csv("table.csv", index=False)
    return frame


def test_fit_scores_beside_a_linear_model_and_predict_matches_columns_by_name(cli, table):
    run = cli("hnn", "fit", "table.csv", "--target", "price", "-o", "model.npz", *QUICK)
    assert "network 1 of 1" in run.err
    assert run.json["held_out"]["hnn"] > 0.85 > 0.6 > run.json["held_out"]["linear"] > 0.2
    assert run.json["rows"] == {"fitted": 320, "held out": 80, "without a target": 0}

    table[["town", "b", "a"]].assign(note="x").rename(columns=str.upper).to_csv("new.csv", index=False)
    assert cli("hnn", "predict", "model.npz", "new.csv", "-o", "out.csv").status == 0
    expected = sn.load_model("model.npz").predict(table[["a", "b", "town"]])
    np.testing.assert_allclose(pd.read_csv("out.csv")["price"], expected)

    table.drop(columns="b").to_csv("short.csv", index=False)
    assert "no column 'b'" in cli("hnn", "predict", "model.npz", "short.csv").err


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model(cli, table, tmp_path):
    messy = table.assign(day=pd.date_range("2024-01-01", periods=400)).rename_axis("row")
    text = "Prices\r\n\r\n" + messy.to_csv(sep=";", decimal=",", lineterminator="\r\n") + ";;;;;\r\n"
    (tmp_path / "messy.csv.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    clean, found = (
        cli("hnn", "fit", name, "--target", "price", "-o", "model.npz", *QUICK).json
        for name in ("table.csv", "messy.csv.gz")
    )
    assert found == clean | {"ignored": ["row", "day"]}


def test_classes_are_predicted_with_probabilities(cli, table):
    table.assign(up=(table["a"] > 0).astype("Int64").mask(table.index < 5)).to_csv("table.csv", index=False)
    facts = cli("hnn", "fit", "table.csv", "--target", "up", "-o", "model.npz", *QUICK).json
    assert (facts["task"], facts["rows"]["without a target"]) == ("classification", 5)
    assert min(facts["held_out"]["hnn"], facts["held_out"]["linear"]) > 0.9
    found = pd.DataFrame(cli("hnn", "predict", "model.npz", "table.csv", "--json").json["predictions"])
    assert list(found.columns) == ["up", "P(up=0)", "P(up=1)"]
    assert (found["up"] == (table["a"] > 0)).mean() > 0.9


def test_fit_exports_the_papers_model_of_several_targets(cli, table):
    options = ["--target", "price", "--target", "b", "--preset", "paper", "--holdout", 0]
    assert "held_out" not in cli("hnn", "fit", "table.csv", *options, "-o", "model.onnx", *QUICK).json
    metadata = read_metadata("model.onnx")
    assert (metadata["columns"], metadata["targets"]) == (["a", "town"], ["price", "b"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "prize", "-o", "m.npz"], "nearest are 'price'"),
        (["--target", "town", "--task", "regression", "-o", "m.npz"], "regression needs numbers"),
        (["--target", "price", "--categorical", "zip", "-o", "m.npz"], "no column 'zip'"),
        (["--target", "price", "-o", "m.pkl"], ".npz"),
        (["--target", "price", "--holdout", 1, "-o", "m.npz"], "below 1"),
    ],
)
def test_mistakes_are_named(cli, table, options, message):
    run = cli("hnn", "fit", "table.csv", *options)
    assert run.status == 1 and message in run.err


def test_a_typo_does_not_turn_numbers_into_categories(cli, table):
    table.assign(a=table["a"].astype(object).mask(table.index == 7, "l.5")).to_csv("table.csv", index=False)
    run = cli("hnn", "fit", "table.csv", "--target", "price", "-o", "model.npz")
    assert run.status == 1 and "l.5" in run.err


@pytest.fixture
def parcels(cli, tmp_path, monkeypatch):
    """A model of text as a spreadsheet writes it, and a function that predicts for that table with some changes."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    urgent, region, mass = rng.random(300) < 0.5, rng.choice(["EU", "NA", "AS"], 300), rng.integers(10, 90, 300)
    frame = pd.DataFrame(
        {
            "urgent": ["", *np.where(urgent, "TRUE", "FALSE")[1:]],
            "parcel": [f"{i:05}" for i in range(300)],
            "region": region,
            "mass": [f"{value} kg" for value in mass],
            "cost": 3.0 * urgent + 2 * (region == "NA") + mass / 50,
        }
    )
    frame.to_csv("parcels.csv", index=False)
    assert cli("hnn", "fit", "parcels.csv", "--target", "cost", "-o", "model.npz", *QUICK).json["ignored"] == ["parcel"]

    def predict(rows=slice(1, None), **changes):
        frame.assign(**changes)[rows].to_csv("new.csv", index=False)
        return cli("hnn", "predict", "model.npz", "new.csv", "--json")

    return frame, predict


def test_new_rows_are_read_as_the_training_rows_were(parcels):
    frame, predict = parcels

    def costs(*rows, **changes):
        return [row["cost"] for row in predict(*rows, **changes).json["predictions"]]

    usual = costs()
    np.testing.assert_allclose(usual, frame["cost"][1:], rtol=0, atol=0.5)
    assert costs(region=frame["region"].str.lower(), urgent=frame["urgent"].str.title()) == usual
    for region in ("NA", "EU"):
        alone = int(np.flatnonzero(frame["region"][1:] == region)[0])
        assert costs(slice(alone + 1, alone + 2)) == pytest.approx([usual[alone]])
    assert predict(region=["AF"] * 4 + [*frame["region"][4:]]).json["unseen_labels"] == {"region": 3}
    for changes, message in [
        ({"mass": "50 g"}, "column 'mass' is in g, and the model was fitted on kg"),
        ({"mass": 50}, "column 'mass' is in plain numbers"),
        ({"mass": ""}, "column 'mass' is blank in every row"),
        ({"region": ""}, "column 'region' is blank in every row"),
        ({"region": "Europe"}, "column 'region' has 299 labels that the model has not seen, such as 'Europe'"),
    ]:
        run = predict(**changes)
        assert run.status == 1 and message in run.err


def test_predictions_keep_the_text_of_the_other_columns(cli, parcels):
    frame, predict = parcels
    remarks = ["007", "1E5", "5%", "NA", "", "9007199254740993"] * 50
    assert predict(slice(None), remark=remarks).status == 0
    assert cli("hnn", "predict", "model.npz", "new.csv", "-o", "out.csv").status == 0
    found = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(found) == ["parcel", "remark", "cost"]
    assert (found["parcel"].tolist(), found["remark"].tolist()) == (frame["parcel"].tolist(), remarks)


def test_an_id_that_gives_the_class_away_is_left_out(cli, table):
    leaky = table[["a"]].assign(customer_id=1001 + 3 * np.arange(400), b=table["b"], serial=range(7000, 7400))
    leaky.assign(bought=np.arange(400) < 200).to_csv("table.csv", index=False)
    facts = cli("hnn", "fit", "table.csv", "--target", "bought", "-o", "model.npz", *QUICK).json
    assert facts["ignored"] == ["customer_id", "serial"]
    assert facts["held_out"]["hnn"] < 0.7
