"""`trainer serve` as its real clients see it: tritonclient, MLflow, promtool and a browser."""

import io
import json
import shutil
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import tritonclient.http as triton
from mlflow.deployments import PredictionsResponse
from mlflow.utils.proto_json_utils import dump_input_data
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.serve.support import FRUIT, ROOT, fit, serving, trainer

FIXTURES = ROOT / "tests/fixtures"
PICTURE_MODEL = FIXTURES / "format-2/models/picture.h5"
SCENE = ROOT / "data/samples/shapes" / pd.read_csv(ROOT / "data/samples/shapes/shapes.csv")["image"][0]
PICTURE = min((FIXTURES / "format-2/pictures").iterdir())


def predict(*arguments):
    return pd.read_csv(io.StringIO(trainer("predict", *arguments, "--device", "cpu")))


def tensor(name, values, binary=True):
    values = np.asarray(values).reshape(-1, 1)
    given = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, binary)


def fetch(url, body=None):
    request = urllib.request.Request(url, body and body.encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return reply.read().decode()


class Served(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.model = fit("fruit.yaml", cls.folder / "fruit")
        cls.rows = pd.read_csv(FRUIT).drop(columns="fruit")
        cls.expected = predict(cls.model, FRUIT)

    def fit_odd_names(self):
        name, markup = (
            '<img src=x onerror="document.title=1">\\',
            "</option><script>document.title=1</script>",
        )
        pd.DataFrame({name: [markup, "b"] * 20, "y": ["<i>one", "two"] * 20}).to_csv(
            self.folder / "odd.csv", index=False
        )
        flags = ["--set", f"data.train={self.folder / 'odd.csv'}", "--set", "data.target=y"]
        return fit("fruit.yaml", self.folder / "odd", *flags), name, markup


class Protocols(Served):
    def test_tritonclient_in_binary_and_in_json(self):
        with serving(self.model) as server, triton.InferenceServerClient(server.url[7:]) as client:
            assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("model")
            assert not client.is_model_ready("other")
            assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
            metadata = client.get_model_metadata("model")
            self.assertEqual([port["name"] for port in metadata["inputs"]], list(self.rows))
            self.assertEqual([port["name"] for port in metadata["outputs"]], list(self.expected))
            for binary in (True, False):
                inputs = [tensor(name, self.rows[name].to_numpy(), binary) for name in self.rows]
                outputs = (
                    None if binary else [triton.InferRequestedOutput(name, False) for name in self.expected]
                )
                result = client.infer("model", inputs, metadata["versions"][0], outputs, request_id="7")
                self.assertEqual(result.get_response()["id"], "7")
                for name, wanted in self.expected.items():
                    found = result.as_numpy(name)
                    self.assertEqual(found.shape, (len(wanted), 1))
                    self.assertEqual(
                        list(found[:, 0].astype(str if name == "fruit" else float)), list(wanted)
                    )
            with self.assertRaisesRegex(InferenceServerException, "no column 'skin'"):
                client.infer("model", inputs[:-1])

    def test_tritonclient_sends_an_image_as_it_is(self):
        with serving(PICTURE_MODEL) as server, triton.InferenceServerClient(server.url[7:]) as client:
            name = client.get_model_metadata("model")["inputs"][0]["name"]
            result = client.infer("model", [tensor(name, np.array([PICTURE.read_bytes()], object))])
        expected = predict(PICTURE_MODEL, PICTURE)
        self.assertEqual(result.as_numpy(expected.columns[-1])[0, 0], expected.iloc[0, -1])

    def test_mlflow(self):
        records = json.dumps({"dataframe_records": self.rows.to_dict("records")})
        with serving(self.model) as server:
            fetch(f"{server.url}/ping")
            for body in (dump_input_data(self.rows), records):
                found = PredictionsResponse.from_json(
                    fetch(f"{server.url}/invocations", body)
                ).get_predictions()
                pd.testing.assert_frame_equal(found, self.expected, check_exact=True, check_dtype=False)

    def test_promtool(self):
        model, name, markup = self.fit_odd_names()
        with serving(model) as server:
            fetch(f"{server.url}/predict", json.dumps({"rows": [{name: markup}]}))
            metrics = fetch(f"{server.url}/metrics")
        self.assertIn("trainer_drift_rows 1\n", metrics)
        subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


class Page(Served):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        options = webdriver.ChromeOptions()
        for flag in ("--headless", "--no-sandbox", "--no-proxy-server", "--disable-background-networking"):
            options.add_argument(flag)
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        cls.browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        cls.addClassCleanup(cls.browser.quit)

    def find(self, selector):
        return WebDriverWait(self.browser, 60).until(
            lambda page: page.find_elements(By.CSS_SELECTOR, selector)
        )

    def submit(self, selector, *values):
        for field, value in zip(self.find(selector), values, strict=True):
            field.clear()
            field.send_keys(str(value))
        self.find("button")[0].click()

    def answers(self):
        return [cell.text for cell in self.find("#result td")]

    def test_a_row_behind_a_token(self):
        (self.folder / "token").write_text("s3cret\n")
        with serving(self.model, "--token-file", self.folder / "token") as server:
            self.browser.get(server.url)
            self.submit("input", "wrong")
            self.assertIn("not the token", self.find("#result p")[0].text)
            self.submit("input", "s3cret")
            self.submit("#try input", *self.rows.iloc[0])
            found = self.answers()
        self.assertEqual(found[0], self.expected["fruit"][0])
        np.testing.assert_allclose(
            np.array(found[1:], float), self.expected.iloc[0, 1:].astype(float), rtol=1e-5
        )

    def test_markup_stays_text(self):
        model, name, markup = self.fit_odd_names()
        with serving(model) as server:
            self.browser.get(server.url)
            self.assertEqual(self.find("label")[0].text, name)
            self.submit("#try input", markup)
            self.assertEqual(self.answers()[0], "<i>one")
        self.assertEqual(self.browser.title, "trainer serve")
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "main :is(img, i, script)"), [])

    def test_an_image(self):
        with serving(PICTURE_MODEL) as server:
            self.browser.get(server.url)
            self.submit("#try input", PICTURE)
            self.assertEqual(float(self.answers()[-1]), predict(PICTURE_MODEL, PICTURE).iloc[0, -1])

    def test_a_forecast(self):
        model, history = FIXTURES / "format-1/models/series.h5", FIXTURES / "format-1/table.csv"
        with serving(model) as server:
            self.browser.get(server.url)
            self.submit("#csv-file", history)
            self.assertEqual(float(self.answers()[-1]), predict(model, history, "--last").iloc[-1, -1])

    def test_a_mask(self):
        model = fit("unet.yaml", self.folder / "unet", "--set", "training.max_steps=1")
        wanted = json.loads(trainer("predict", model, SCENE, "--format", "jsonl", "--device", "cpu"))
        with serving(model) as server:
            self.browser.get(server.url)
            self.submit("#try input", SCENE)
            picture = self.find("#result img")[0]
        self.assertIn(picture.get_attribute("src").partition(",")[2], wanted.values())
        self.assertGreater(picture.get_property("naturalWidth"), 0)
