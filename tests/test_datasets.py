"""Named data sets: downloads from a server of our own, and the real files where they are."""

import gzip
import hashlib
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import scipy.io
from sklearn.neighbors import NearestCentroid

from mvc_jax.errors import InputError
from mvc_jax.io import download, read
from mvc_jax.io.datasets import DATASETS, SUITE
from mvc_jax.io.download import Remote, fetch

CONTENT = b"multi-view " * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        bodies = {"/altered": CONTENT.upper(), "/packed": gzip.compress(CONTENT)}
        body = bodies.get(self.path, CONTENT)
        if self.path == "/hang-up":
            return
        self.send_response(404 if self.path == "/gone" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "download_folder", lambda: tmp_path / "downloads")
    monkeypatch.setenv("MVC_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests = []
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def remote(server, address):
    url = f"http://127.0.0.1:{server.server_port}/{address}"
    return Remote("set.mat", url, hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once_and_again_if_it_gets_damaged(server):
    path = fetch(remote(server, "whole"))
    assert fetch(remote(server, "whole")).read_bytes() == CONTENT
    assert len(server.requests) == 1
    path.write_bytes(CONTENT[:5])
    assert fetch(remote(server, "whole")).read_bytes() == CONTENT


def test_the_sum_of_a_packed_file_is_that_of_its_content(server):
    path = fetch(replace(remote(server, "packed"), name="digits/images.gz"))
    assert gzip.decompress(path.read_bytes()) == CONTENT


@pytest.mark.parametrize("address", ["cut", "altered", "gone", "hang-up"])
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(server, tmp_path, address):
    with pytest.raises(InputError, match=r"save it as .*downloads.set\.mat.*MVC_DATA_DIR"):
        fetch(remote(server, address))
    assert not list((tmp_path / "downloads").iterdir())


def test_the_data_folder_comes_first_and_is_checked_but_never_changed(server, tmp_path):
    own = tmp_path / "set.mat"
    own.write_bytes(CONTENT)
    assert fetch(remote(server, "whole")) == own
    own.write_bytes(b"something else")
    with pytest.raises(InputError, match="not the published file"):
        fetch(remote(server, "whole"))
    assert (own.read_bytes(), server.requests) == (b"something else", [])


def test_every_set_has_its_files_listed():
    assert len(set(SUITE) & set(DATASETS)) == 14
    for named in DATASETS.values():
        assert all(r.url.startswith("https://") and len(r.sha256) == 64 for r in named.remotes)


def test_a_file_unlike_the_papers_says_so(tmp_path):
    scipy.io.savemat(tmp_path / "scene.mat", {"X1": np.ones((9, 3)), "X2": np.ones((9, 4))})
    (note,) = DATASETS["outdoor-scene"].reader(tmp_path / "scene.mat").notes
    assert "9 samples in views of widths (3, 4)" in note
    assert "2688" in note


@pytest.mark.filterwarnings("ignore:.*zero standard deviation")
def test_each_descriptor_of_the_embedded_digits_tells_them_apart():
    digits = read("digits")
    assert [view.shape for view in digits.views.values()] == [(1797, 64), (1797, 72), (1797, 48)]
    for view in digits.views.values():
        assert NearestCentroid().fit(view, digits.labels).score(view, digits.labels) > 0.8


@pytest.fixture
def local(monkeypatch):
    """`read` for the files in MVC_DATA_DIR, which skips rather than downloads."""

    def skip(remote, target):
        pytest.skip(f"{remote.name} is not in {os.environ['MVC_DATA_DIR']}")

    monkeypatch.setattr(download, "_download", skip)
    return read


@pytest.mark.real_data
@pytest.mark.parametrize("name", [*SUITE, "mnist-usps-10k", "mnist"])
def test_real_sets_are_as_listed(local, name):
    dataset, summary = local(name), DATASETS[name].summary
    assert summary.startswith(f"{dataset.n_samples:,} ")
    assert summary.endswith(f" {len(set(dataset.labels))} classes")
    assert len(dataset.views) > 1


@pytest.mark.real_data
def test_mfeat_has_the_papers_views(local):
    assert [view.shape[1] for view in local("mfeat").views.values()] == [76, 216, 240]


@pytest.mark.real_data
def test_mnist_and_usps_images_are_upright_and_show_the_same_digit(local):
    dataset = local("mnist-usps-10k")
    mnist, usps = (
        np.stack([view[dataset.labels == digit].mean(axis=0) for digit in range(10)])
        for view in dataset.views.values()
    )
    assert mnist[1].sum(axis=0).max() > 2 * mnist[1].sum(axis=1).max(), "a 1 is a tall stroke"
    inner = np.linspace(5, 22, 16).round().astype(int)
    likeness = np.corrcoef(mnist[:, inner][:, :, inner].reshape(10, -1), usps.reshape(10, -1))
    assert (likeness[:10, 10:].argmax(axis=0) == np.arange(10)).sum() >= 8
