"""Answer TensorFlow Serving's REST `predict` request: `python rest_predict.py [MODEL [NAME]]`, on its port 8501."""

import json
import sys
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
from flask import Flask, request
from werkzeug.exceptions import HTTPException

import ngimport


def create_app(path, name):
    model, app = ngimport.load(path), Flask(__name__)

    @app.post("/v1/models/<wanted>:predict")
    def predict(wanted):
        if wanted != name:
            return {"error": f"there is no model {wanted!r}"}, 404
        try:
            return answer(model.stream(), json.loads(request.get_data(), object_hook=decoded))
        except (ngimport.Error, ValueError, TypeError) as error:
            return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def as_json(error):
        return {"error": f"{error.name}: {request.method} {request.path}"}, error.code

    return app


def answer(model, body):
    if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
        raise ValueError("the request must have either 'instances' or 'inputs'")
    if body.get("signature_name", "") not in ("", "serving_default"):
        raise ValueError("only the default signature is served")
    feeds = body["inputs"] if "inputs" in body else columns(body["instances"])
    if not isinstance(feeds, dict):
        if len(model.inputs) != 1:
            raise ValueError(f"name the inputs: {list(model.inputs)}")
        feeds = dict.fromkeys(model.inputs, feeds)
    results = {key: encoded(result, key.endswith("_bytes")) for key, result in model.run(feeds).items()}
    if "inputs" in body:
        return {"outputs": named(results)}
    if not all(isinstance(x, list) for x in results.values()) or len(set(map(len, results.values()))) > 1:
        raise ValueError("the outputs do not share a first dimension, so they have no rows; send 'inputs'")
    return {"predictions": [named(dict(zip(results, row, strict=True))) for row in zip(*results.values(), strict=True)]}


def named(results):
    """An only output goes without its name."""
    return results if len(results) > 1 else next(iter(results.values()))


def columns(rows):
    if not isinstance(rows, list) or not rows:
        raise ValueError("'instances' must be a list of one or more items")
    if not isinstance(rows[0], dict):
        return rows
    if not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        raise ValueError("every instance must have the same inputs")
    return {key: [row[key] for row in rows] for key in rows[0]}


def decoded(fields):
    return b64decode(fields["b64"], validate=True) if fields.keys() == {"b64"} else fields


def encoded(value, is_binary):
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list):
        return [encoded(each, is_binary) for each in value]
    value = value.encode() if is_binary and isinstance(value, str) else value
    return {"b64": b64encode(value).decode()} if isinstance(value, bytes) else value


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "models/tensorflow/digits"
    create_app(path, sys.argv[2] if sys.argv[2:] else path.stem).run(port=8501)
