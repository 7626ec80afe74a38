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


def fit(cli, target, *options):
    return cli("hnn", "fit", "table.csv", "--target", target, "-o", "model.npz", *QUICK, *options)


def test_holding_out_by_time_scores_the_latest_rows(cli, table):
    days = pd.date_range("2024-01-01", periods=100).repeat(4)
    table = table.assign(day=days.strftime("%d.%m.%Y"), price=table["price"] + 9 * (days >= "2024-03-21"))
    table.sample(frac=1, random_state=0).to_csv("table.csv", index=False)
    facts = fit(cli, "price", "--by-time", "DAY").json
    assert facts["held_out"]["from"].startswith("2024-03-21") and facts["rows"]["held out"] == 80
    assert facts["ignored"] == [] and facts["held_out"]["hnn"] < -10  # The jump was never seen.


def test_holding_out_by_group_shows_that_nothing_carries_over(cli, table):
    rng, patient = np.random.default_rng(1), np.arange(400) // 20
    traits = rng.normal(size=(20, 3))[patient]
    pd.DataFrame(traits, columns=["a", "b", "y"]).assign(patient=[f"p{i}" for i in patient]).to_csv("table.csv")
    facts = fit(cli, "y", "--by-group", "patient").json
    assert (facts["held_out"]["groups"], facts["rows"]["held out"], facts["ignored"]) == (4, 80, ["patient"])
    assert facts["held_out"]["hnn"] < 0.3 < 0.9 < fit(cli, "y").json["held_out"]["hnn"]


def test_a_rare_class_shows_in_the_balanced_scores(cli, table):
    table.assign(fraud=np.arange(400) % 40 == 0).to_csv("table.csv", index=False)
    scores = fit(cli, "fraud").json["held_out"]
    assert (scores["hnn"], scores["balanced accuracy"]["hnn"]) == (78 / 80, 0.5)
    assert scores["macro F1"]["hnn"] == pytest.approx(78 / 158)
    rare = scores["rarest classes"][0]
    assert (rare["class"], rare["rows"], rare["hnn recall"]) == (True, 2, 0)


def test_rows_and_classes_can_be_weighed(cli, table):
    table = table.assign(up=np.arange(400) % 5 == 0, w=np.where(np.arange(400) % 5, 1, 16))
    table.to_csv("table.csv", index=False)
    for options, share in (["--weight", "w"], 0.8), (["--ignore", "w", "--balance"], 0.5):
        assert fit(cli, "up", *options).json["ignored"] == ["w"]
        found = sn.load_model("model.npz").predict_proba(table[["a", "b", "town", "price"]])[:, 1].mean()
        assert found == pytest.approx(share, abs=0.12)


def test_takes_a_clique_size_or_a_graph(cli, table):
    assert cli("tmfg", "table.csv", "--ignore", "price", "-o", "edges.csv").status == 0
    for options, edges in (["--graph", "edges.csv"], 1), (["--clique-size", 2], 2):
        assert fit(cli, "price", *options).status == 0
        assert len(sn.load_model("model.npz").complexes_[0].simplices(1)) == edges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by-time", "town"], "a time must be a date or a number"),
        (["--by-time", "gaps"], "blank in 1 of them"),
        (["--by-group", "same"], "too few groups in column 'same'"),
        (["--by-group", "price"], "is a target"),
        (["--by-group", "town", "--by-time", "a"], "not both"),
        (["--weight", "a"], "numbers of zero or more"),
        (["--balance"], "this is a regression"),
    ],
)
def test_a_split_or_weights_that_cannot_work_are_named(cli, table, options, message):
    table.assign(same="x", gaps=[None, *range(399)]).to_csv("table.csv", index=False)
    run = fit(cli, "price", *options)
    assert run.status == 1 and message in run.err
