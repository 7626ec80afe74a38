"""Read an exported network's file, without torch."""

import importlib
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike
from simplexnet._base.threads import THREADS

SUFFIXES = (".onnx", ".pt", ".pt2")
METADATA = "simplexnet.json"


def read_metadata(path: PathLike) -> dict[str, Any]:
    """What an exported file says about itself. Nothing in the file is run."""
    try:
        if Path(path).suffix.lower() == ".onnx":
            import onnx

            model = onnx.load(path, format="protobuf", load_external_data=False)
            texts = [entry.value for entry in model.metadata_props if entry.key == METADATA]
        else:
            with zipfile.ZipFile(path) as archive:
                texts = [archive.read(name).decode() for name in archive.namelist() if name.endswith(METADATA)]
        return dict(json.loads(texts[0]))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # Damage can surface from protobuf, zip or JSON.
        raise FileError(f"{path} is damaged, or was not exported by simplexnet") from error


def _runtime() -> Any:
    """onnxruntime. It reports its use over the network, unless a variable says not to when it is first imported."""
    unset = "ORT_DISABLE_TELEMETRY" not in os.environ
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module("onnxruntime")
    finally:
        if unset:
            os.environ.pop("ORT_DISABLE_TELEMETRY", None)


def onnx_function(path: PathLike) -> Callable[..., Array]:
    """An .onnx file as a function of arrays, run by onnxruntime."""
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise FileError(f"onnxruntime cannot load {path}: {error}") from error
    names = [given.name for given in session.get_inputs()]
    return lambda *inputs: np.asarray(session.run(None, dict(zip(names, inputs, strict=True)))[0])
