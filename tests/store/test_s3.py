"""What only S3 has: requests that cost, and credentials and servers that fail."""

import os
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from servers import free_port

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.config import StoreConfig
from roadworks.store.files import open_files
from roadworks.store.s3 import PART_BYTES

SECRET = "hunter2hunter2"
OPERATIONS = {
    "read": lambda files, folder: files.read("a"),
    "write": lambda files, folder: files.write("a", b"1"),
    "list": lambda files, folder: files.children("a"),
    "upload": lambda files, folder: files.upload(folder, "a"),
    "download": lambda files, folder: files.download("a", folder / "copy"),
}


@pytest.fixture(params=OPERATIONS)
def fault_of(request, tmp_path):
    def fault(uri):
        (tmp_path / "file").write_bytes(b"1")
        with pytest.raises(RoadworksError) as caught:
            OPERATIONS[request.param](open_files(uri), tmp_path)
        shown = "".join(traceback.format_exception(caught.value))
        assert SECRET not in shown
        assert (os.environ["AWS_SECRET_ACCESS_KEY"] or SECRET) not in shown
        assert "\n" not in str(caught.value)
        return caught.value

    return fault


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET}, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": SECRET}, "InvalidAccessKeyId"),
        ({"AWS_ACCESS_KEY_ID": f"{SECRET}\n"}, "line break"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "NoCredentials"),
        ({"AWS_PROFILE": "nobody"}, "ProfileNotFound"),
        ({"AWS_ENDPOINT_URL": f"me:{SECRET}@127.0.0.1"}, "AWS_ENDPOINT_URL"),
    ],
)
def test_bad_settings_are_a_usage_error(bucket, monkeypatch, fault_of, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    fault = fault_of(bucket)
    assert isinstance(fault, UsageError)
    assert words in str(fault)


def test_a_missing_bucket_is_not_an_empty_store(bucket, fault_of):
    fault = fault_of(f"{bucket}-missing/prefix")
    assert isinstance(fault, UsageError)
    assert f"{bucket}-missing/prefix" in str(fault)
    assert "no such bucket" in str(fault)


def test_an_unreachable_server_may_be_tried_again(bucket, monkeypatch, fault_of):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://me:{SECRET}@{address}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    fault = fault_of(bucket)
    assert not isinstance(fault, UsageError)
    assert f"at {address}" in str(fault)


@contextmanager
def scripted_server(monkeypatch, *answers):
    """Gives each (status, body, announced length) in turn, and then the last one again."""
    waiting = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.parametrize("first", [(503, b"", 0), (200, b"wh", 5)], ids=["busy", "cut short"])
def test_a_passing_fault_is_tried_again(bucket, monkeypatch, first):
    with scripted_server(monkeypatch, first, (200, b"whole", 5)):
        assert open_files(bucket).read("a") == b"whole"


@pytest.mark.parametrize("answer", [(503, b"", 0), (200, b"wh", 5)], ids=["busy", "cut short"])
def test_a_failing_server_is_not_a_missing_file(bucket, monkeypatch, answer):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with scripted_server(monkeypatch, answer), pytest.raises(RoadworksError) as caught:
        open_files(bucket).read("a")
    assert not isinstance(caught.value, UsageError)


def test_large_files_travel_in_parts_with_checksums(bucket, s3_server, tmp_path, s3_requests):
    (source := tmp_path / "source").mkdir()
    (source / "large").write_bytes(bytes(PART_BYTES + 1))
    (source / "small").write_bytes(b"1")
    open_files(bucket).upload(source, "a")
    assert [operation for operation, _ in s3_requests].count("UploadPart") == 2
    for key in ("a/large", "a/small"):
        head = s3_server.client.head_object(Bucket=bucket[5:], Key=key, ChecksumMode="ENABLED")
        assert any(name.startswith("ChecksumCRC") for name in head)


def test_polling_reads_only_what_has_changed(bucket, s3_requests):
    files = open_files(bucket)
    for number in range(20):
        files.write(f"steps/{number}/record", b"1")
    files.read_each("steps", "record")
    files.write("steps/7/record", b"2")
    s3_requests.clear()
    assert files.read_each("steps", "record")["7"] == b"2"
    assert [operation for operation, _ in s3_requests] == ["ListObjectsV2", "GetObject"]


def test_a_folder_marker_is_no_file(bucket, s3_server):
    s3_server.client.put_object(Bucket=bucket[5:], Key="a/b/", Body=b"")
    assert open_files(bucket).listing("a") == {}


def test_a_uri_has_one_spelling():
    assert StoreConfig(uri="s3://bucket//a/b/").uri == "s3://bucket/a/b"
    for uri in ("gs://bucket", "s3://", "s3:///a", "s3://me:password@bucket"):
        with pytest.raises(ValueError, match="s3://bucket/prefix"):
            StoreConfig(uri=uri)
    with pytest.raises(ValueError, match="local disk"):
        StoreConfig(scratch="s3://bucket")


def test_a_local_plan_imports_no_boto3(tmp_path):
    main = "from roadworks_pipelines.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", main, "plan", f"store.uri={tmp_path}"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "roadworks.store.files" in imports
    assert "botocore" not in imports
